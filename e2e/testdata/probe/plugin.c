// A game's DLL, which imports Winsock by ordinal. The probe links one copy and loads another later.
#include "plugin.h"

void plugin_calls(struct calls *calls) {
    *calls = (struct calls){sendto, recvfrom};
}
