// kernel: type=float a=49 b=0 out=49 diag=7
// LU factorisation of a 7x7 matrix without pivoting; out holds L below the diagonal, and U.

enum { N = 7 };

void kernel(const float *restrict a, const float *restrict b, float *restrict out) {
  (void)b;
  for (int i = 0; i < N * N; i++)
    out[i] = a[i];
  for (int k = 0; k < N - 1; k++) {
    for (int i = k + 1; i < N; i++) {
      float factor = out[i * N + k] / out[k * N + k];
      out[i * N + k] = factor;
      for (int j = k + 1; j < N; j++)
        out[i * N + j] -= factor * out[k * N + j];
    }
  }
}
