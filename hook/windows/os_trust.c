// The random numbers and the judgement of certificates of os.h. The game may never need the system's DLLs for these,
// so the hook does not import them.
#include "base.h"

#include <stdio.h>
#include <wincrypt.h>

#define FIND(module, name) ((__typeof__(&(name)))(void (*)(void))GetProcAddress(module, #name))

BOOLEAN WINAPI SystemFunction036(void *buffer, ULONG size); // documented as RtlGenRandom
static __typeof__(&SystemFunction036) generate;

// From the system's folder, since the game's may hold anything.
static HMODULE load(const wchar_t *name) {
    wchar_t path[MAX_PATH + ARRAYSIZE(L"\\advapi32.dll")];
    UINT length = GetSystemDirectoryW(path, MAX_PATH);
    if (!length || length >= MAX_PATH)
        return NULL;
    _snwprintf(path + length, ARRAYSIZE(path) - length, L"\\%ls", name);
    return LoadLibraryW(path);
}

void os_start_random(void) {
    HMODULE advapi32 = load(L"advapi32.dll");
    generate = advapi32 ? FIND(advapi32, SystemFunction036) : NULL;
    os_random(&(uint8_t){0}, 1); // the first call may load a further DLL
}

bool os_random(uint8_t *buffer, size_t size) {
    return generate && generate(buffer, (ULONG)size);
}

static enum os_verdict apply_policy(HMODULE crypt32, const CERT_CHAIN_CONTEXT *chain, const char *host) {
    wchar_t name[256];
    SSL_EXTRA_CERT_CHAIN_POLICY_PARA server = {.cbSize = sizeof server, AUTHTYPE_SERVER, .pwszServerName = name};
    CERT_CHAIN_POLICY_PARA policy = {sizeof policy, .pvExtraPolicyPara = &server};
    CERT_CHAIN_POLICY_STATUS status = {.cbSize = sizeof status};
    if (!MultiByteToWideChar(CP_UTF8, 0, host, -1, name, ARRAYSIZE(name)))
        return OS_WRONG_NAME;
    if (!FIND(crypt32, CertVerifyCertificateChainPolicy)(CERT_CHAIN_POLICY_SSL, chain, &policy, &status))
        return OS_NO_AUTHORITIES;
    DWORD faults = chain->TrustStatus.dwErrorStatus; // the policy need not look at them all
    if (faults & (CERT_TRUST_IS_PARTIAL_CHAIN | CERT_TRUST_IS_UNTRUSTED_ROOT))
        return OS_UNKNOWN_AUTHORITY;
    if ((HRESULT)status.dwError == CERT_E_CN_NO_MATCH)
        return OS_WRONG_NAME;
    if (faults & CERT_TRUST_IS_NOT_TIME_VALID)
        return OS_OUT_OF_DATE;
    return faults || status.dwError ? OS_UNFIT : OS_TRUSTED;
}

// This is where Windows may take its time, to fetch an authority that it has not needed before.
static enum os_verdict judge_leaf(HMODULE crypt32, const CERT_CONTEXT *leaf, const char *host) {
    char *usage = szOID_PKIX_KP_SERVER_AUTH;
    CERT_CHAIN_PARA wanted = {sizeof wanted, .RequestedUsage = {USAGE_MATCH_TYPE_AND, {1, &usage}}};
    const CERT_CHAIN_CONTEXT *chain;
    if (!FIND(crypt32, CertGetCertificateChain)(NULL, leaf, NULL, leaf->hCertStore, &wanted, 0, NULL, &chain))
        return OS_NO_AUTHORITIES;
    enum os_verdict verdict = apply_policy(crypt32, chain, host);
    FIND(crypt32, CertFreeCertificateChain)(chain);
    return verdict;
}

// crypt32 stays loaded, since it starts threads of its own.
enum os_verdict os_judge(const struct bytes chain[], size_t count, const char *host) {
    HMODULE crypt32 = load(L"crypt32.dll");
    HCERTSTORE shown = crypt32 ? FIND(crypt32, CertOpenStore)(CERT_STORE_PROV_MEMORY, 0, 0, 0, NULL) : NULL;
    if (!shown)
        return OS_NO_AUTHORITIES;
    const CERT_CONTEXT *leaf = NULL;
    for (size_t i = 0; i < count; i++)
        FIND(crypt32, CertAddEncodedCertificateToStore)
    (shown, X509_ASN_ENCODING, chain[i].data, (DWORD)chain[i].size, CERT_STORE_ADD_ALWAYS, i ? NULL : &leaf);
    enum os_verdict verdict = leaf ? judge_leaf(crypt32, leaf, host) : OS_UNFIT;
    FIND(crypt32, CertFreeCertificateContext)(leaf);
    FIND(crypt32, CertCloseStore)(shown, 0);
    return verdict;
}
