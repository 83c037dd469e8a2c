// kernel: type=float a=36 b=0 out=36 diag=6
// Makes the rows of a 6x6 matrix orthonormal, by the modified Gram-Schmidt method.

#include <math.h>

enum { N = 6 };

void kernel(const float *restrict a, const float *restrict b, float *restrict out) {
  (void)b;
  for (int i = 0; i < N * N; i++)
    out[i] = a[i];
  for (int k = 0; k < N; k++) {
    float norm2 = 0.0f;
    for (int j = 0; j < N; j++)
      norm2 += out[k * N + j] * out[k * N + j];
    float scale = 1.0f / sqrtf(norm2);
    for (int j = 0; j < N; j++)
      out[k * N + j] *= scale;
    for (int i = k + 1; i < N; i++) {
      float dot = 0.0f;
      for (int j = 0; j < N; j++)
        dot += out[k * N + j] * out[i * N + j];
      for (int j = 0; j < N; j++)
        out[i * N + j] -= dot * out[k * N + j];
    }
  }
}
