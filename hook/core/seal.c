#include "seal.h"

#include "os.h"

#include <mbedtls/chachapoly.h>
#include <mbedtls/hkdf.h>
#include <string.h>

enum { TYPE_SEALED = 0xB2, TYPE_PATH_OFFER = 0xB3, TAG_BYTES = 16, NONCE_BYTES = 12 };

// What comes before the box, and is authenticated with it.
struct header {
    uint8_t client_id[4], udp_token[4], type, path[SEAL_PATH_BYTES], counter[8];
};
_Static_assert(sizeof(struct header) == 25, "this is the layout on the wire");

static void put_number(uint8_t *to, size_t size, uint64_t number) {
    for (; size; number >>= 8)
        to[--size] = (uint8_t)number;
}

static uint64_t counter_of(const struct header *header) {
    uint64_t counter = 0;
    for (size_t i = 0; i < sizeof header->counter; i++)
        counter = counter << 8 | header->counter[i];
    return counter;
}

static bool derive(const struct seal *seal, const uint8_t *path, const char *info, uint8_t key[SEAL_KEY_BYTES]) {
    return mbedtls_hkdf(mbedtls_md_info_from_type(MBEDTLS_MD_SHA256), path, SEAL_PATH_BYTES, seal->key,
                        sizeof seal->key, bytes_of(info).data, strlen(info), key, SEAL_KEY_BYTES) == 0;
}

static bool make_path(const struct seal *seal, const uint8_t name[SEAL_PATH_BYTES], struct seal_path *path) {
    *path = (struct seal_path){0};
    memcpy(path->name, name, sizeof path->name);
    return derive(seal, name, "lanyard to relay", path->send_key) &&
           derive(seal, name, "lanyard to client", path->receive_key);
}

bool seal_start(struct seal *seal, struct bytes udp_key, uint32_t client_id, uint32_t udp_token) {
    uint8_t name[SEAL_PATH_BYTES];
    if (udp_key.size != sizeof seal->key || !os_random(name, sizeof name))
        return false;
    memmove(seal->key, udp_key.data, sizeof seal->key);
    seal->client_id = client_id;
    seal->udp_token = udp_token;
    seal->has_former = false;
    return make_path(seal, name, &seal->path);
}

// Turns size bytes of a message into a box, or a box into so many bytes of a message.
static bool transform(bool seals, const uint8_t key[SEAL_KEY_BYTES], const struct header *header, const uint8_t *from,
                      uint8_t *to, size_t size) {
    uint8_t nonce[NONCE_BYTES] = {0};
    memcpy(nonce + sizeof nonce - sizeof header->counter, header->counter, sizeof header->counter);
    const uint8_t *before = (const uint8_t *)header;
    mbedtls_chachapoly_context cipher;
    mbedtls_chachapoly_init(&cipher);
    int error = mbedtls_chachapoly_setkey(&cipher, key);
    if (!error && seals)
        error = mbedtls_chachapoly_encrypt_and_tag(&cipher, size, nonce, before, sizeof *header, from, to, to + size);
    else if (!error)
        error = mbedtls_chachapoly_auth_decrypt(&cipher, size, nonce, before, sizeof *header, from + size, from, to);
    mbedtls_chachapoly_free(&cipher);
    return !error;
}

static struct header start_header(const struct seal *seal) {
    struct header header = {.type = TYPE_SEALED};
    put_number(header.client_id, sizeof header.client_id, seal->client_id);
    put_number(header.udp_token, sizeof header.udp_token, seal->udp_token);
    return header;
}

bool seal_put(struct seal *seal, struct queue *out, struct bytes message) {
    struct header header = start_header(seal);
    memcpy(header.path, seal->path.name, sizeof header.path);
    put_number(header.counter, sizeof header.counter, seal->path.sent++);
    size_t size = sizeof header + message.size + TAG_BYTES;
    uint8_t *packet = queue_extend(out, size);
    if (!packet)
        return false;
    memcpy(packet, &header, sizeof header);
    if (transform(true, seal->path.send_key, &header, message.data, packet + sizeof header, message.size))
        return true;
    out->size -= size;
    return false;
}

static uint8_t *byte_for(struct seal_path *path, uint64_t counter) {
    return &path->seen[counter % SEAL_WINDOW / 8];
}

// Says whether the counter is new, and remembers it. Only a genuine packet may move the window.
static bool admit(struct seal_path *path, uint64_t counter) {
    if (counter <= path->highest && path->highest - counter >= SEAL_WINDOW)
        return false;
    for (uint64_t step = 0; step < SEAL_WINDOW && counter - step > path->highest; step++)
        *byte_for(path, counter - step) &= (uint8_t) ~(1U << (counter - step) % 8);
    if (counter > path->highest)
        path->highest = counter;
    bool is_new = !(*byte_for(path, counter) & 1U << counter % 8);
    *byte_for(path, counter) |= (uint8_t)(1U << counter % 8);
    return is_new;
}

static struct seal_path *find_path(struct seal *seal, const uint8_t name[SEAL_PATH_BYTES]) {
    if (memcmp(name, seal->path.name, SEAL_PATH_BYTES) == 0)
        return &seal->path;
    return seal->has_former && memcmp(name, seal->former.name, SEAL_PATH_BYTES) == 0 ? &seal->former : NULL;
}

// An old offer names a path that is no longer in use, so replaying one brings back no path, and with it no nonce.
static enum seal_result take_offer(struct seal *seal, const struct seal_path *offered, struct bytes message) {
    if (message.data[0] != TYPE_PATH_OFFER || message.size < 1 + SEAL_PATH_BYTES ||
        memcmp(message.data + 1, seal->path.name, SEAL_PATH_BYTES) != 0)
        return SEAL_REPLAYED;
    seal->former = seal->path;
    seal->has_former = true;
    seal->path = *offered;
    return SEAL_NEW_PATH;
}

static enum seal_result open_box(struct seal *seal, const struct header *header, const uint8_t *box, uint8_t *message,
                                 size_t size) {
    struct seal_path offered, *known = find_path(seal, header->path), *path = known ? known : &offered;
    if (!known && !make_path(seal, header->path, &offered))
        return SEAL_IGNORED;
    if (!transform(false, path->receive_key, header, box, message, size))
        return SEAL_FORGED;
    if (!admit(path, counter_of(header)))
        return SEAL_REPLAYED;
    if (!known)
        return take_offer(seal, &offered, (struct bytes){message, size});
    return message[0] == TYPE_PATH_OFFER ? SEAL_IGNORED : SEAL_MESSAGE;
}

enum seal_result seal_open(struct seal *seal, struct bytes packet, struct queue *out) {
    struct header header = start_header(seal);
    if (packet.size <= sizeof header + TAG_BYTES || memcmp(packet.data, &header, offsetof(struct header, path)) != 0)
        return SEAL_FORGED;
    memcpy(&header, packet.data, sizeof header);
    size_t size = packet.size - sizeof header - TAG_BYTES;
    uint8_t *message = queue_extend(out, size);
    if (!message)
        return SEAL_IGNORED;
    enum seal_result result = open_box(seal, &header, packet.data + sizeof header, message, size);
    if (result != SEAL_MESSAGE)
        out->size -= size;
    return result;
}
