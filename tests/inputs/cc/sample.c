/* Something for each of clang's flags to act on. It includes nothing, so every target takes it. */
typedef __SIZE_TYPE__ size_t;
void *memcpy(void *, const void *, size_t);
float sinf(float);
extern void hook(void) __attribute__((weak));

#if defined __linux__
_Thread_local int calls;
#else
int calls;
#endif
static char large[1 << 17];
static const char *const names[] = {"zero", "one", "two", "three"};
int total = 3, common;

struct point { int x, y; double weight; };

static inline __attribute__((always_inline)) int twice(int x) { return x + x; }
static int gcd(int a, int b) { return b ? gcd(b, a % b) : a; }
static int add(int a, int b) { return a + b; }
static int subtract(int a, int b) { return a - b; }
int (*operations[])(int, int) = {add, subtract, gcd};

const char *name_of(int n) {
    switch (n) {
    case 0: return "none";
    case 1: return "single";
    case 2: return "pair";
    case 3: return "triple";
    default: return names[n & 3];
    }
}

/* These two are alike, so that functions can be merged and instructions outlined. */
int mix(int a, int b) { return (a * 33 ^ b) + (a >> 3) - (b << 5) + total; }
int blend(int a, int b) { return (a * 33 ^ b) + (a >> 3) - (b << 5) + total; }

void waves(float *restrict out, const float *restrict in, int n) {
    for (int i = 0; i < n; i++) out[i] = sinf(in[i]) * 1.5f;
}

float dot(const float *a, const float *b, int n) {
    float sum = 0;
    for (int i = 0; i < n; i++) sum += a[i] * b[i];
    return sum;
}

int weigh(const struct point *from, int at) {
    struct point copies[4];
    for (int i = 0; i < 4; i++) memcpy(&copies[i], from, sizeof *from);
    copies[at & 3].x++;
    return twice(copies[at].x) + (int)copies[at].weight;
}

int main(int count, char **words) {
    struct point origin = {count, 2, 0.5};
    float in[16] = {1, 2, 3}, out[16];
    if (__builtin_expect(hook != 0, 0)) hook();
    for (int i = 0; i < 200; i++) {
        calls++;
        large[i * count] = name_of(i % 7)[0];
        common += operations[i % 16 ? 0 : 2](i, 12) + weigh(&origin, i & 3) + mix(i, large[i / 2]);
    }
    __atomic_fetch_add(&total, common, __ATOMIC_SEQ_CST);
    waves(out, in, 16);
    return dot(out, in, 16) < 0 || !words;
}
