// Whatever ties the parts of a C file together. `FILL` puts enough code between them that they end
// up in different objects.
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define STEP(n) if (x & (n)) sink[(n) % 8] += x * (n); else x += sink[(n) % 7] >> 1;
#define STEPS(n) STEP(n##1) STEP(n##2) STEP(n##3) STEP(n##4) STEP(n##5) STEP(n##6)
#define FILL(name) unsigned name(unsigned x) { STEPS(1) STEPS(2) STEPS(3) STEPS(4) STEPS(5) return x; }
volatile unsigned sink[8];

static int counter;
static _Thread_local int depth = 3;
_Thread_local int shared_depth;
static const char *const names[] = {"zero", "one", "two"};
__attribute__((used, section("marks"))) static int mark = 7;
extern int __start_marks[];
int target = 1;
extern int same __attribute__((alias("target")));
extern int missing(void) __attribute__((weak));
static jmp_buf escape;

__attribute__((constructor)) static void start(void) { counter = 10; }
__attribute__((noinline)) static int bump(int by) {
  static int calls;
  int sum = counter + by;
  counter = sum;
  return sum + calls++;
}
FILL(fill1) FILL(fill2) FILL(fill3) FILL(fill4)

int bump_twice(int by) { return bump(by) + bump(depth++); }
int other_name(int) __attribute__((alias("bump_twice")));
__attribute__((weak)) int replaceable(void) { return 5; }
static int through_alias(void) { target = 2; same = 3; return target; }

int interpret(const unsigned char *code) {
  static void *const labels[] = {&&add, &&twice, &&stop};
  int value = 1;
  goto *labels[*code++];
add: value += bump(1); goto *labels[*code++];
twice: value *= 2; goto *labels[*code++];
stop: return value;
}
FILL(fill5) FILL(fill6) FILL(fill7) FILL(fill8)

static int slow(int x) { return x + 100; }
static void *choose(void) { return slow; }
int chosen(int) __attribute__((ifunc("choose")));

static int swapped(int x) { __asm__("bswap %0\n jmp 1f\n .byte 0xcc\n1:" : "+r"(x)); return x; }
static int is_odd(int x) {
  __asm__ goto("testl $1, %0; jnz %l1" : : "r"(x) : "cc" : odd);
  return 0;
odd:
  return 1;
}
static int even(unsigned n);
static int odd(unsigned n) { return n ? even(n - 1) + (sink[0] & 0) : 0; }
static int even(unsigned n) { return n ? odd(n - 1) + (sink[1] & 0) : 1; }
FILL(fill9) FILL(fill10) FILL(fill11) FILL(fill12)

const char *spell(int n) {
  switch (n) { case 4: return "four"; case 5: return "five"; case 6: return "six"; case 7: return "seven"; }
  return names[n % 3];
}
static double total(int count, ...) {
  va_list list;
  va_start(list, count);
  long double sum = 0.25L;
  while (count--) sum += va_arg(list, double);
  va_end(list);
  return sum;
}
struct wide { long a[5]; };
__attribute__((noinline)) struct wide turn(struct wide w) { w.a[0] += w.a[4]; return w; }
typedef int four __attribute__((vector_size(16)));

int main(int argc, char **argv) {
  (void)argv;
  static atomic_int turns;
  int first = bump_twice(argc), second = other_name(2);
  printf("%d %d %d\n", first, second, interpret((const unsigned char[]){0, 1, 0, 2}));
  printf("hello\n");
  printf("%d %d %d %d\n", through_alias(), replaceable(), missing ? missing() : -1, __start_marks[0]);
  printf("%d %x %d %d\n", chosen(argc), swapped(argc), is_odd(argc), even(argc + 6));
  printf("%s %s %g %ld\n", spell(argc), spell(argc + 4), total(2, 1.5, 2.0), turn((struct wide){{argc, 0, 0, 0, 9}}).a[0]);
  four v = {argc, 2, 3, 4};
  v = __builtin_shufflevector(v * v, v, 3, 4, 0, 6);
  int expected = 1;
  atomic_fetch_add(&turns, argc);
  atomic_compare_exchange_strong(&turns, &expected, v[0]);
  if (!setjmp(escape)) longjmp(escape, 1);
  printf("%d %d %u %d\n", turns, shared_depth + depth, fill1(7) + fill6(9) + fill12(11), (int)((__int128)argc << 70 >> 68));
  return 0;
}
