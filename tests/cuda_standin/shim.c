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
void PyGILState_Release(int), PyErr_Fetch(void **, void **, void **);
void PyErr_Restore(void *, void *, void *);

// A destructor may call the driver while an exception is in flight, which Python code must not see.
static int dispatch(const char *name, const word *arguments) {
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

struct region {
  word start, size, peer;
  char *uses;  // for each byte: 1 if it had a read-only load, and 2 if a write
};

static struct region *regions;
static int region_count, last_hit;
static char fault[200];
static _Alignas(16) char nowhere[16];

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
  if (shared) memset(start, 0xA5, size);
}

static int indices[9];  // tid, ctaid and nctaid, each x, y, z
int standin_index(int which) { return indices[which]; }

enum { MOST_THREADS = 1024, STACK = 1 << 20 };
static ucontext_t scheduler, threads[MOST_THREADS];
static char *stacks;
static int running, finished;
static void (*thread_body)(void *);
static void *thread_parameters;

void standin_barrier(void) { swapcontext(&threads[running], &scheduler); }

static void start_thread(void) {
  thread_body(thread_parameters);
  finished++;
}

static void place(int *index, int number, const int *shape) {
  index[0] = number % shape[0];
  index[1] = number / shape[0] % shape[1];
  index[2] = number / shape[0] / shape[1];
}

// Threads run last to first, each up to the next barrier, so that a missing one shows.
static void run_block(const int *block, int barriers) {
  int count = block[0] * block[1] * block[2];
  if (!stacks) stacks = malloc((size_t)MOST_THREADS * STACK);
  for (int t = 0; barriers && t < count; t++) {
    getcontext(&threads[t]);
    threads[t].uc_stack = (stack_t){.ss_sp = stacks + (size_t)t * STACK, .ss_size = STACK};
    threads[t].uc_link = &scheduler;
    makecontext(&threads[t], start_thread, 0);
  }
  for (finished = 0; !finished;) {
    for (running = count; running--;) {
      place(indices, running, block);
      if (barriers)
        swapcontext(&scheduler, &threads[running]);
      else
        start_thread();
    }
  }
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
  while (count--) free(regions[count].uses);
  return fault;
}
