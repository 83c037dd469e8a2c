// Runs each program as scalar code and vectorized, and compares all that they leave, bit for bit.
// Any NaN matches any NaN, since LLVM does not say which one arithmetic gives.
// The includer defines LONG, ROUGH (to allow for rounding), and PROGRAMS as a list of
// X(seed, element size, is an integer, elements in each array, may overlap).
#include <fenv.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef double Program(void *, void *, void *, int, int);
#define X(seed, ...) Program scalar##seed, vector##seed;
PROGRAMS
#undef X
#define X(seed, ...) {seed, __VA_ARGS__, {scalar##seed, vector##seed}},
static const struct Entry { long seed; int size, integer, length, overlap; Program *run[2]; }
    programs[] = {PROGRAMS}, *current;

enum { PAGE = 4096, TRIALS = 60, RESULTS = 2 + 3 * LONG };
static unsigned long observed;
static char *array[3];
static int trial;
_Alignas(PAGE) int flag[PAGE / sizeof(int)];

void swap(char *at, int size) {
  char first[8];
  memcpy(first, at, size);
  memcpy(at, at + size, size);
  memcpy(at + size, first, size);
}

static unsigned long bits(double x) {
  unsigned long word = 1;
  if (!isnan(x)) memcpy(&word, &x, sizeof x);
  return word;
}

void observe(double x) { observed = observed * 31 + (ROUGH ? 1 : bits(x)); }

static int agree(unsigned long one, unsigned long other) {
  double x, y;
  memcpy(&x, &one, sizeof x);
  memcpy(&y, &other, sizeof y);
  return one == other || (ROUGH && !(fabs(x - y) > 1e-7 * (1 + fabs(x))));
}

static double get(char *from, int i) {
  unsigned word = 0;
  if (current->integer) return memcpy(&word, from + i * current->size, current->size), word;
  return current->size == 4 ? ((float *)from)[i] : ((double *)from)[i];
}

// A third of the trials have many zeros, and a third have the extremes of the type.
static void fill(char *to) {
  int size = current->size, kind = ROUGH ? 0 : trial % 3;
  double edge[] = {0.0, -0.0, 1, -1, INFINITY, -INFINITY, NAN, size == 4 ? 1e-40 : 1e-310};
  long least = -(1L << (8 * size - 2)) * 2, extreme[] = {0, 1, -1, least, ~least};
  for (int i = 0; i < current->length; i++) {
    int odd = drand48() < (kind == 0 ? 0 : kind == 1 || current->integer ? 0.7 : 0.15);
    double real = odd ? edge[lrand48() % (kind == 1 ? 2 : 8)] : drand48() * 4 - 2;
    long word = !odd ? mrand48() : kind == 1 ? mrand48() % 9 : extreme[lrand48() % 5];
    if (current->integer) memcpy(to + i * size, &word, size);
    else if (size == 4) ((float *)to)[i] = real;
    else ((double *)to)[i] = real;
  }
}

// A program's first atomic access to `flag` is an acquire and its second a release. Each faults, and
// this handler then does what another thread could do at that very moment: before the acquire it writes
// the input, and after the release it reads the output. So a wrong order shows on every run.
static int touches;
static void fault(int number, siginfo_t *about, void *context) {
  if (about->si_addr != flag) {
    printf("seed %ld: signal %d\n", current->seed, number);
    fflush(stdout);
    _exit(1);
  }
  if (touches++ == 0) fill(array[0]);
  else for (int i = 0; i < current->length; i++) observe(get(array[2], i));
  mprotect(flag, PAGE, touches == 1 ? PROT_READ : PROT_READ | PROT_WRITE);
}

// Runs one side. Each array has a page between two guards, unless they share the first.
static void run(int side, char *pages, unsigned long *left) {
  int size = current->size, length = current->length;
  srand48(current->seed * TRIALS + trial);
  for (int k = 0; k < 3; k++) {
    int shared = current->overlap && lrand48() % 2;
    long offset = shared ? lrand48() % (trial % 4 ? 2 * length : 3) * size : trial % 2 * (PAGE - length * size);
    fill(array[k] = pages + (shared ? 1 : 2 * k + 1) * PAGE + offset);
  }
  if (touches) mprotect(flag, PAGE, PROT_NONE);
  observed = touches = 0;
  int n = lrand48() % 5, m = lrand48() % (LONG / 4 + 1);
  *left++ = bits(current->run[side](array[0], array[1], array[2], n, m));
  *left++ = observed;
  for (int k = 0; k < 3; k++)
    for (int i = 0; i < length; i++) *left++ = bits(get(array[k], i));
}

static int first_difference(unsigned long *one, unsigned long *other) {
  int at = 0;
  while (at < RESULTS && agree(one[at], other[at])) at++;
  return at;
}

// Whether the scalar program itself gives another value at `at` when it only rounds in another
// direction. A loop that reads its own output can magnify one rounding error past any tolerance.
static int is_ill_conditioned(char *pages, unsigned long *nearest, int at) {
  unsigned long up[RESULTS] = {0}, down[RESULTS] = {0};
  fesetround(FE_UPWARD);
  run(0, pages, up);
  fesetround(FE_DOWNWARD);
  run(0, pages, down);
  fesetround(FE_TONEAREST);
  return !agree(nearest[at], up[at]) || !agree(nearest[at], down[at]);
}

int main(void) {
  char *pages = mmap(0, 7 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (int k = 0; k < 3; k++) mprotect(pages + (2 * k + 1) * PAGE, PAGE, PROT_READ | PROT_WRITE);
  mprotect(flag, PAGE, PROT_NONE);
  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = fault, .sa_flags = SA_SIGINFO}, 0);
  for (current = programs; current < programs + sizeof programs / sizeof *programs; current++)
    for (trial = 0; trial < TRIALS; trial++) {
      unsigned long left[2][RESULTS] = {0};
      feclearexcept(FE_OVERFLOW);
      run(0, pages, left[0]);
      // Fast-math flags promise finite values, so a trial that overflows has no right result.
      if (ROUGH && fetestexcept(FE_OVERFLOW)) continue;
      run(1, pages, left[1]);
      int at = first_difference(left[0], left[1]);
      if (ROUGH && at < RESULTS && is_ill_conditioned(pages, left[0], at)) continue;
      if (at == RESULTS) continue;
      printf("seed %ld: trial %d, value %d: %lx became %lx\n", current->seed, trial, at - 2, left[0][at], left[1][at]);
      break;
    }
}
