/* A library with NVML's interface, whose cards are the lines of the file FOLDER/cards:
 *
 *     PERCENT MILLIWATTS LIST:PID:BYTES ...
 *
 * A figure of -1 is not supported. LIST is c (compute), g (graphics), m (a client of MPS) or i (in a
 * MIG instance of its own). The line "lost" is a card that has fallen off the bus, and "crash" ends
 * the caller. Each count of the cards appends to FOLDER/calls, so it hangs while that is frozen.
 *
 * With `-include nvml.h` it takes NVIDIA's declarations, against which the compiler then checks the
 * functions, and the numbers and layouts below. */

#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef NVML_API_VERSION
typedef enum {
    NVML_SUCCESS = 0,
    NVML_ERROR_INVALID_ARGUMENT = 2,
    NVML_ERROR_NOT_SUPPORTED = 3,
    NVML_ERROR_NO_PERMISSION = 4,
    NVML_ERROR_NOT_FOUND = 6,
    NVML_ERROR_INSUFFICIENT_SIZE = 7,
    NVML_ERROR_DRIVER_NOT_LOADED = 9,
    NVML_ERROR_GPU_IS_LOST = 15
} nvmlReturn_t;
typedef struct nvmlDevice_st *nvmlDevice_t;
typedef struct { unsigned gpu, memory; } nvmlUtilization_t;
typedef struct { unsigned version; unsigned long long total, reserved, free, used; } nvmlMemory_v2_t;
typedef struct {
    unsigned pid;
    unsigned long long usedGpuMemory;
    unsigned gpuInstanceId, computeInstanceId;
} nvmlProcessInfo_t;
#define nvmlMemory_v2 0x2000028U
#define NVML_DEVICE_MIG_ENABLE 1
#endif

_Static_assert(NVML_SUCCESS == 0 && NVML_ERROR_INVALID_ARGUMENT == 2 && NVML_ERROR_NOT_SUPPORTED == 3 &&
                   NVML_ERROR_NO_PERMISSION == 4 && NVML_ERROR_NOT_FOUND == 6 && NVML_ERROR_INSUFFICIENT_SIZE == 7 &&
                   NVML_ERROR_DRIVER_NOT_LOADED == 9 && NVML_ERROR_GPU_IS_LOST == 15 &&
                   nvmlMemory_v2 == 0x2000028U && NVML_DEVICE_MIG_ENABLE == 1,
               "numbers");
_Static_assert(sizeof(nvmlUtilization_t) == 8 && offsetof(nvmlUtilization_t, gpu) == 0 &&
                   offsetof(nvmlMemory_v2_t, total) == 8 && offsetof(nvmlMemory_v2_t, used) == 32 &&
                   sizeof(nvmlProcessInfo_t) == 24 && offsetof(nvmlProcessInfo_t, pid) == 0 &&
                   offsetof(nvmlProcessInfo_t, usedGpuMemory) == 8,
               "layouts");

enum { MOST = 8 };
static const unsigned long long CAPACITY = 80ULL << 30;

struct nvmlDevice_st {
    int is_lost, is_mig, percent, milliwatts;
    unsigned count;
    char lists[MOST];
    nvmlProcessInfo_t processes[MOST];
};

static struct nvmlDevice_st cards[MOST], instance;

nvmlReturn_t nvmlInit_v2(void) {
    FILE *file = fopen(FOLDER "/cards", "r");
    if (!file) return NVML_ERROR_DRIVER_NOT_LOADED;
    fclose(file);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlShutdown(void) { return NVML_SUCCESS; }

static void parse(const char *line, nvmlDevice_t card) {
    int length = 0;
    if (strncmp(line, "crash", 5) == 0) abort();
    memset(card, 0, sizeof *card);
    card->is_lost = sscanf(line, "%d %d%n", &card->percent, &card->milliwatts, &length) != 2;
    for (; card->count < MOST; card->count++) {
        nvmlProcessInfo_t *process = &card->processes[card->count];
        char *list = &card->lists[card->count];
        line += length;
        if (sscanf(line, " %c:%u:%llu%n", list, &process->pid, &process->usedGpuMemory, &length) != 3) break;
        card->is_mig |= *list == 'i';
    }
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count) {
    char line[512];
    FILE *file = fopen(FOLDER "/calls", "a");
    if (file) fputc('.', file), fclose(file);
    if (!(file = fopen(FOLDER "/cards", "r"))) return NVML_ERROR_DRIVER_NOT_LOADED;
    for (*count = 0; *count < MOST && fgets(line, sizeof line, file); ++*count) parse(line, &cards[*count]);
    fclose(file);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *card) {
    if (index >= MOST) return NVML_ERROR_INVALID_ARGUMENT;
    *card = &cards[index];
    return cards[index].is_lost ? NVML_ERROR_GPU_IS_LOST : NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t card, char *text, unsigned room) {
    snprintf(text, room, "GPU-%td", card - cards);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t card, char *text, unsigned room) {
    snprintf(text, room, "Model %td", card - cards);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t card, nvmlUtilization_t *rates) {
    if (card->percent < 0) return NVML_ERROR_NOT_SUPPORTED;
    *rates = (nvmlUtilization_t){.gpu = (unsigned)card->percent, .memory = 1};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t card, unsigned *milliwatts) {
    if (card->milliwatts < 0) return NVML_ERROR_NOT_SUPPORTED;
    *milliwatts = (unsigned)card->milliwatts;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t card, nvmlMemory_v2_t *memory) {
    if (memory->version != nvmlMemory_v2) return NVML_ERROR_INVALID_ARGUMENT;
    *memory = (nvmlMemory_v2_t){.version = nvmlMemory_v2, .total = CAPACITY};
    for (unsigned at = 0; at < card->count; at++) memory->used += card->processes[at].usedGpuMemory;
    memory->free = CAPACITY - memory->used;
    return NVML_SUCCESS;
}

static nvmlReturn_t list(nvmlDevice_t card, char which, unsigned *count, nvmlProcessInfo_t *all) {
    unsigned room = *count;
    if (card->is_mig) return NVML_ERROR_NO_PERMISSION;
    *count = 0;
    for (unsigned at = 0; at < card->count; at++) {
        if (card->lists[at] != which) continue;
        if (*count < room) all[*count] = card->processes[at];
        ++*count;
    }
    return *count > room ? NVML_ERROR_INSUFFICIENT_SIZE : NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t card, unsigned *count, nvmlProcessInfo_t *all) {
    return list(card, 'c', count, all);
}

nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses_v3(nvmlDevice_t card, unsigned *count, nvmlProcessInfo_t *all) {
    return list(card, 'g', count, all);
}

nvmlReturn_t nvmlDeviceGetMPSComputeRunningProcesses_v3(nvmlDevice_t card, unsigned *count, nvmlProcessInfo_t *all) {
    return list(card, 'm', count, all);
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t card, unsigned *current, unsigned *pending) {
    *current = *pending = NVML_DEVICE_MIG_ENABLE;
    return card->is_mig ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t card, unsigned *count) {
    *count = card->is_mig ? MOST : 0;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t card, unsigned index, nvmlDevice_t *found) {
    if (index >= card->count) return NVML_ERROR_NOT_FOUND;
    instance = (struct nvmlDevice_st){.count = 1, .lists = {'c'}, .processes = {card->processes[index]}};
    *found = &instance;
    return NVML_SUCCESS;
}
