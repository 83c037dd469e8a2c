// Checks and times two builds of each function. The includer defines FUNCTIONS as a list of
// X(name, result type, parameter types, arguments, size of an element, first input, last output).
// An argument is P(n) for an array or a scalar constant. The last two number a pair of arrays of one
// type, or are equal if there is none.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <xmmintrin.h>

// SLOT is no divisor of a page, so that no two arrays look alike to the store buffer.
enum { ARRAYS = 8, SETS = 4, SLOT = 320, TRIALS = 50 };
typedef char *Calls[SETS][ARRAYS];
typedef void Loop(Calls, long, void *);

#define P(n) calls[i % SETS][n]
#define KEEP_void(call) call
#define KEEP_float(call) *(float *)result = call
#define KEEP_int(call) *(int *)result = call
#define KEEP_char(call) *(char *)result = call
#define LOOP(name, type, parameters, arguments)                                                       \
  type name parameters;                                                                               \
  __attribute__((aligned(256))) static void loop_##name(Calls calls, long count, void *result) {      \
    for (unsigned long i = 0; i < count; i++) KEEP_##type(name arguments);                            \
  }
#define X(name, type, parameters, arguments, ...) \
  LOOP(peer_##name, type, parameters, arguments) LOOP(ours_##name, type, parameters, arguments)
FUNCTIONS
#undef X
#define X(name, type, parameters, arguments, ...) {#name, {loop_peer_##name, loop_ours_##name}, __VA_ARGS__},
static const struct Function { const char *name; Loop *loop[2]; int size, input, output; } functions[] = {FUNCTIONS};

// Calls work on different arrays; on the same ones; on each other's output; or with output and input as one.
enum Mode { APART, REPEATED, SWAPPED, IN_PLACE, MODES };
static struct Memory { _Alignas(64) char arrays[SETS][ARRAYS][SLOT], result[64]; } memory, start;

static void arrange(const struct Function *f, enum Mode mode, Calls calls) {
  for (int set = 0; set < SETS; set++) {
    for (int k = 0; k < ARRAYS; k++) calls[set][k] = memory.arrays[mode == APART ? set : 0][k];
    if (mode == IN_PLACE || (mode == SWAPPED && set % 2)) calls[set][f->output] = memory.arrays[0][f->input];
    if (mode == SWAPPED && set % 2) calls[set][f->input] = memory.arrays[0][f->output];
  }
}

static double get(const struct Memory *from, int size, size_t i) {
  return size == 4 ? ((const float *)from)[i] : ((const double *)from)[i];
}

static void fill(int size) {
  for (size_t i = 0; i < sizeof start / size; i++)
    if (size == 4) ((float *)&start)[i] = drand48() * 2 - 1;
    else ((double *)&start)[i] = drand48() * 2 - 1;
}

// Whether both builds leave the same bits. Any NaN matches any NaN.
static int agree(const struct Function *f, Calls calls) {
  struct Memory left[2];
  for (int trial = 0; trial < TRIALS; trial++) {
    fill(f->size);
    for (int side = 0; side < 2; side++) {
      memory = start;
      f->loop[side](calls, 1, memory.result);
      left[side] = memory;
    }
    for (size_t i = 0; i < sizeof start / f->size; i++) {
      double x = get(&left[0], f->size, i), y = get(&left[1], f->size, i);
      if (memcmp(&x, &y, sizeof x) && !(isnan(x) && isnan(y))) return 0;
    }
  }
  return 1;
}

static double burst(Loop *loop, Calls calls, long count) {
  struct timespec from, to;
  memory = start;
  loop(calls, count / 8, memory.result);
  clock_gettime(CLOCK_MONOTONIC, &from);
  loop(calls, count, memory.result);
  clock_gettime(CLOCK_MONOTONIC, &to);
  return ((to.tv_sec - from.tv_sec) * 1e9 + (to.tv_nsec - from.tv_nsec)) / count;
}

// Prints a line for each function and mode: whether the builds agree, and the nanoseconds of each.
int main(int argc, char **argv) {
  _mm_setcsr(_mm_getcsr() | 0x8040);  // values may decay from call to call: flush subnormals
  for (const struct Function *f = functions; f < functions + sizeof functions / sizeof *f; f++)
    for (enum Mode mode = APART; mode < (f->input == f->output ? SWAPPED : MODES); mode++) {
      Calls calls;
      srand48(1);
      arrange(f, mode, calls);
      int same = agree(f, calls);
      double best[2] = {burst(f->loop[0], calls, 256), burst(f->loop[1], calls, 256)};
      long count = 64 + 20000 / best[0];
      for (int round = 0; round < 2 * atoi(argv[1]); round++)
        best[round % 2] = fmin(best[round % 2], burst(f->loop[round % 2], calls, count));
      printf("%s %d %d %.3f %.3f\n", f->name, mode, same, best[0], best[1]);
    }
}
