// The native half of the stand-in for libcuda.so.1: it hands driver calls to Python, and runs
// a kernel's threads on the host, checking each access to memory.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

typedef uintptr_t word;

// Null once Python is shutting down, when only releases are left to make.
int (*standin_dispatch)(const char *name, const word *arguments);

int PyGILState_Ensure(void);
void *PyGILState_GetThisThreadState(void);
void PyGILState_Release(int), PyErr_Fetch(void **, void **, void **);
void PyErr_Restore(void *, void *, void *);

// A destructor may call the driver while an exception is in flight, which Python code must not see.
static int dispatch(const char *name, const word *arguments) {
  // cuda-core releases a thread's contexts after Python has left that thread. Python code there
  // could start the collector, whose finalisers would use what cuda-core is destroying.
  if (!PyGILState_GetThisThreadState() && strstr(name, "PrimaryCtxRelease")) return 0;
  void *type, *value, *traceback;
  int lock = PyGILState_Ensure();
  PyErr_Fetch(&type, &value, &traceback);
  int status = standin_dispatch(name, arguments);
  PyErr_Restore(type, value, traceback);
  PyGILState_Release(lock);
  return status;
}

#define CALL(name)                                                                             \
  int name(word a, word b, word c, word d, word e, word f, word g, word h, word i, word j,     \
           word k) {                                                                           \
    word arguments[] = {a, b, c, d, e, f, g, h, i, j, k};                                      \
    return standin_dispatch ? dispatch(#name, arguments) : 0;                                  \
  }
#include "calls.h"

enum access { LOAD, READ_ONLY_LOAD, STORE, ATOMIC, SYSTEM_ATOMIC };

struct touch {
  int thread, time;
};

// Of a byte of shared memory: its last store, and the last load or atomic from each place in a warp.
struct history {
  struct touch store, loads[32];
  int shared;  // when two warps had both loaded it, which any store must wait for
};

struct region {
  word start, size, peer;
  char *uses;  // for each byte: 1 if it had a read-only load, and 2 if a write
  struct history *histories;
};

static struct region *regions;
static int region_count, last_hit;
static char fault[200];
static _Alignas(16) char nowhere[16];

enum { MOST_THREADS = 1024, STACK = 1 << 20 };
static int running;

// Time counts barriers. These are when the block last met, and each pair of threads in a warp.
static int now, block_met, warp_met[MOST_THREADS][32];

static int races(struct touch earlier) {
  int same_warp = earlier.thread / 32 == running / 32;
  if (earlier.thread == running || earlier.time < block_met) return 0;
  return !same_warp || earlier.time >= warp_met[running][earlier.thread % 32];
}

// Notes an access, and says whether it needed a barrier before it, in whichever order threads run.
static int unordered(struct history *bytes, int size, int stores) {
  int found = 0;
  for (struct history *h = bytes; h < bytes + size; h++) {
    struct touch *last = stores ? &h->store : &h->loads[running % 32];
    found |= races(h->store) || (stores && h->shared >= block_met);
    for (int k = 0; stores && k < 32; k++) found |= races(h->loads[k]);
    if (!stores && races(*last)) h->shared = now;
    *last = (struct touch){running, now};
  }
  return found;
}

void *standin_check(void *pointer, int size, int alignment, int access) {
  word at = (word)pointer;
  const char *problem = "is outside all memory that the GPU can reach";
  for (int n = 0; n < region_count; n++) {
    int k = (last_hit + n) % region_count;
    struct region *r = &regions[k];
    if (at < r->start || at + size > r->start + r->size) continue;
    last_hit = k;
    int uses = 0;
    if (!r->uses) r->uses = calloc(r->size, 1);
    for (int byte = 0; access != LOAD && byte < size; byte++)
      uses |= r->uses[at - r->start + byte] |= access == READ_ONLY_LOAD ? 1 : 2;
    if (at % alignment)
      problem = "is misaligned";
    else if (r->peer && access == READ_ONLY_LOAD)
      problem = "is a read-only load of peer memory";
    else if (r->peer && access == ATOMIC)
      problem = "is an atomic on peer memory without system scope";
    else if (uses == 3)
      problem = "mixes read-only loads with writes";
    else if (r->histories && unordered(r->histories + (at - r->start), size, access == STORE))
      problem = "races with another thread's in shared memory";
    else
      return pointer;
    break;
  }
  if (!*fault) snprintf(fault, sizeof fault, "an access to %d bytes at %p %s", size, pointer, problem);
  return memset(nowhere, 0, sizeof nowhere);
}

// A global of the kernel's. Shared memory starts each block as rubbish.
void standin_global(int index, void *start, word size, int shared) {
  regions[index].start = (word)start;
  regions[index].size = size;
  if (!shared) return;
  memset(start, 0xA5, size);
  if (!regions[index].histories) regions[index].histories = calloc(size, sizeof(struct history));
}

static int indices[9];  // tid, ctaid and nctaid, each x, y, z
int standin_index(int which) { return indices[which]; }

static ucontext_t scheduler, threads[MOST_THREADS];
static char *stacks;
static int finished;
static void (*thread_body)(void *);
static void *thread_parameters;

// What each thread waits for: these, or else the threads of its warp, as a mask.
enum { NOTHING = 0, BLOCK = -1, EVER = -2 };
static int64_t waits[MOST_THREADS];

static void wait_for(int64_t what) {
  waits[running] = what;
  swapcontext(&threads[running], &scheduler);
}

void standin_barrier(void) { wait_for(BLOCK); }

void standin_warp_barrier(uint32_t members) {
  if (members >> running % 32 & 1)
    wait_for(members);
  else
    strcpy(fault, "a thread is not a member of the warp barrier that it reached");
}

static void start_thread(void) {
  thread_body(thread_parameters);
  waits[running] = EVER;
  finished++;
}

static void meet(void) {
  memset(waits, 0, sizeof waits);
  block_met = ++now;
}

// Lets go those whose barrier is complete, and says whether there were any.
static int release(int count) {
  int released = 0, at_block = 0;
  for (int t = 0; t < count; t++) {
    int64_t members = waits[t], arrived = 0;
    at_block += members == BLOCK;
    if (members <= 0 || t % 32 != __builtin_ctzll(members)) continue;
    for (int u = t; u < count && u / 32 == t / 32; u++)
      arrived |= (int64_t)(waits[u] == members) << u % 32;
    if (arrived != members) continue;
    now++;
    for (int u = t; u < count && u / 32 == t / 32; u++) {
      if (waits[u] != members) continue;
      waits[u] = NOTHING;
      for (int k = 0; k < 32; k++)
        if (members >> k & 1) warp_met[u][k] = now;
    }
    released = 1;
  }
  if (at_block == count) meet();
  return released || at_block == count;
}

static void place(int *index, int number, const int *shape) {
  index[0] = number % shape[0];
  index[1] = number / shape[0] % shape[1];
  index[2] = number / shape[0] / shape[1];
}

// Threads run last to first, each up to the next barrier.
static void run_block(const int *block, int barriers) {
  int count = block[0] * block[1] * block[2];
  if (!stacks) stacks = malloc((size_t)MOST_THREADS * STACK);
  for (int t = 0; barriers && t < count; t++) {
    getcontext(&threads[t]);
    threads[t].uc_stack = (stack_t){.ss_sp = stacks + (size_t)t * STACK, .ss_size = STACK};
    threads[t].uc_link = &scheduler;
    makecontext(&threads[t], start_thread, 0);
  }
  meet();
  finished = 0;
  do {
    for (running = count; running--;) {
      if (waits[running] != NOTHING) continue;
      place(indices, running, block);
      if (barriers)
        swapcontext(&scheduler, &threads[running]);
      else
        start_thread();
    }
  } while (release(count));
  if (finished != count) strcpy(fault, "only some threads of a block reached a barrier");
}

// The first regions are left for the kernel's globals. Returns what went wrong, or "".
const char *standin_run(void (*start_block)(void), void (*body)(void *), void *parameters,
                        const int *grid, const int *block, int barriers, struct region *reachable,
                        int count) {
  regions = reachable, region_count = count, last_hit = 0, *fault = 0;
  thread_body = body, thread_parameters = parameters;
  memcpy(indices + 6, grid, 3 * sizeof *grid);
  for (int b = grid[0] * grid[1] * grid[2]; b-- && !*fault;) {
    place(indices + 3, b, grid);
    start_block();
    run_block(block, barriers);
  }
  while (count--) free(regions[count].uses), free(regions[count].histories);
  return fault;
}
