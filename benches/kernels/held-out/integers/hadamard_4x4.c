// kernel: type=int16_t a=16 b=16 out=16
// The Hadamard transform of the difference of two blocks.

#include <stdint.h>

static inline void butterflies(const int *in, int *out, int stride) {
  int s = in[0] + in[stride], d = in[0] - in[stride];
  int t = in[2 * stride] + in[3 * stride], e = in[2 * stride] - in[3 * stride];
  out[0] = s + t, out[stride] = d + e, out[2 * stride] = s - t, out[3 * stride] = d - e;
}

void kernel(const int16_t *restrict a, const int16_t *restrict b, int16_t *restrict out) {
  int block[16], rows[16];
  for (int i = 0; i < 16; i++) block[i] = a[i] - b[i];
  for (int i = 0; i < 4; i++) butterflies(block + 4 * i, rows + 4 * i, 1);
  for (int i = 0; i < 4; i++) butterflies(rows + i, block + i, 4);
  for (int i = 0; i < 16; i++) out[i] = (int16_t)block[i];
}
