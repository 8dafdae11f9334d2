// The CUDA that the workloads are measured against: *_naive is one item a thread, the others are
// tuned. They assume the benchmark's round sizes and check nothing.
#define K extern "C" __global__ void
#define R __restrict__
#define GX (blockIdx.x * blockDim.x + threadIdx.x)
#define GY (blockIdx.y * blockDim.y + threadIdx.y)
#define UNROLL _Pragma("unroll")
typedef unsigned u32;
#define MAP4(f) make_float4(f(x), f(y), f(z), f(w))

template <class T>
__device__ T warp_sum(T v) {
  UNROLL for (int o = 16; o; o >>= 1) v += __shfl_xor_sync(~0u, v, o);
  return v;
}
__device__ float warp_max(float v) {
  UNROLL for (int o = 16; o; o >>= 1) v = fmaxf(v, __shfl_xor_sync(~0u, v, o));
  return v;
}
template <class T>
__device__ T block_sum(T v) {
  __shared__ T s[32];
  v = warp_sum(v);
  if (!(threadIdx.x & 31)) s[threadIdx.x >> 5] = v;
  __syncthreads();
  return warp_sum((threadIdx.x & 31) < blockDim.x / 32 ? s[threadIdx.x & 31] : T(0));
}
__device__ float block_max(float v) {
  __shared__ float s[32];
  v = warp_max(v);
  if (!(threadIdx.x & 31)) s[threadIdx.x >> 5] = v;
  __syncthreads();
  return warp_max((threadIdx.x & 31) < blockDim.x / 32 ? s[threadIdx.x & 31] : -3e38f);
}

K copy_v4(float4* R o, const float4* R a) { o[GX] = a[GX]; }
K fill_v4(float4* R o) { o[GX] = make_float4(GX, 1, 2, 3); }

__device__ float lp(float a, float b) { return a * logf(fabsf(a)) * b * logf(fabsf(b)); }
K log_naive(float* o, float* a, float* b, int n) {
  int i = GX;
  if (i < n) o[i] = lp(a[i], b[i]);
}
K log_v4(float4* R o, const float4* R a, const float4* R b, int n) {
  int i = GX;
  if (i >= n / 4) return;
  float4 p = a[i], q = b[i];
#define F(c) lp(p.c, q.c)
  o[i] = MAP4(F);
#undef F
}

K mesh_naive(int* o, int n, int m) {
  int j = GX, i = GY;
  if (j < m) {
    o[i * m + j] = i;
    o[n * m + i * m + j] = j;
  }
}
K mesh_v4(int4* o, int n, int m) {
  int j = GX, i = GY;
  m /= 4;
  if (j < m) {
    o[i * m + j] = make_int4(i, i, i, i);
    o[n * m + i * m + j] = make_int4(4 * j, 4 * j + 1, 4 * j + 2, 4 * j + 3);
  }
}

K outer_naive(float* o, float* a, float* b, int n, int m) {
  int j = GX, i = GY;
  if (j < m) o[i * m + j] = a[i] * b[j];
}
template <int ROWS>
__device__ void outer_t(float4* R o, const float* R a, const float4* R b, int m) {
  int j = GX;
  m /= 4;
  float4 q = b[j];
  UNROLL for (int r = 0; r < ROWS; r++) {
    int i = blockIdx.y * ROWS + r;
    float s = a[i];
    o[i * m + j] = make_float4(s * q.x, s * q.y, s * q.z, s * q.w);
  }
}
K outer_v4(float4* R o, const float* R a, const float4* R b, int n, int m) {
  outer_t<1>(o, a, b, m);
}
K outer_v4r4(float4* R o, const float* R a, const float4* R b, int n, int m) {
  outer_t<4>(o, a, b, m);
}

K funky_naive(float* o, u32* count, u32* foo, u32* bar, float s, int d, int n, int m) {
  int j = GX, i = GY;
  if (j >= m) return;
  float r = 0;
  for (int p = 0; p < d; p++)
    for (int q = 0; q < 8; q += 2) r += foo[(p * n + i) * m + j] * bar[(q * n + i) * m + j] * s;
  o[i * m + j] = r;
  atomicAdd(count, 1);
}
K funky_v4(float4* R o, u32* count, const uint4* R foo, const uint4* R bar, float s, int d, int n,
           int m) {
  int e = GX, plane = n * m / 4;
  uint4 b[4];
  float4 r = {0, 0, 0, 0};
  UNROLL for (int q = 0; q < 4; q++) b[q] = bar[2 * q * plane + e];
  for (int p = 0; p < d; p++) {
    uint4 f = foo[p * plane + e];
    UNROLL for (int q = 0; q < 4; q++) {
      r.x += f.x * b[q].x * s;
      r.y += f.y * b[q].y * s;
      r.z += f.z * b[q].z * s;
      r.w += f.w * b[q].w * s;
    }
  }
  o[e] = r;
  u32 c = block_sum(4u);
  if (!threadIdx.x) atomicAdd(count, c);
}

K bcast_naive(float* o, float* l, float* r, int n, int m) {
  int k = threadIdx.x, j = GY, i = blockIdx.z;
  if (j < m) o[(i * m + j) * 3 + k] = l[(i * m + j) * 3 + k] + r[k];
}
K bcast_v4(float4* R o, const float4* R l, const float* R r, int n, int m) {
  u32 e = GX;
  float4 p = l[e];
  u32 k = e * 4;
  o[e] =
      make_float4(p.x + r[k % 3], p.y + r[(k + 1) % 3], p.z + r[(k + 2) % 3], p.w + r[(k + 3) % 3]);
}

__device__ void step(float& v, float& e, float& i) {
  v += 0.0001f * ((e + i - (v + 0.049f)) / 0.02f);
  e += 0.0001f * (-e / 0.005f);
  i += 0.0001f * (-i / 0.01f);
}
K neuron_naive(float* v, float* e, float* g, int n) {
  int i = GX;
  if (i < n) {
    float a = v[i], b = e[i], c = g[i];
    step(a, b, c);
    v[i] = a;
    e[i] = b;
    g[i] = c;
  }
}
K neuron_v4(float4* R v, float4* R e, float4* R g, int n) {
  int i = GX;
  float4 a = v[i], b = e[i], c = g[i];
  step(a.x, b.x, c.x);
  step(a.y, b.y, c.y);
  step(a.z, b.z, c.z);
  step(a.w, b.w, c.w);
  v[i] = a;
  e[i] = b;
  g[i] = c;
}

K thresh_naive(int* o, u32* count, float* v, float t, int n) {
  int i = GX;
  if (i < n && v[i] > t) o[atomicAdd(count, 1)] = i;
}
template <int V>
__device__ void thresh_t(int* R o, u32* count, const float4* R v, float t) {
  __shared__ u32 total, base;
  if (!threadIdx.x) total = 0;
  __syncthreads();
  u32 mask = 0;
  int e0 = blockIdx.x * blockDim.x * V + threadIdx.x;
  UNROLL for (int k = 0; k < V; k++) {
    float4 p = v[e0 + k * blockDim.x];
    mask |= ((p.x > t) | (p.y > t) << 1 | (p.z > t) << 2 | (p.w > t) << 3) << 4 * k;
  }
  u32 mine = __popc(mask), inc = mine;
  UNROLL for (int d = 1; d < 32; d *= 2) {
    u32 u = __shfl_up_sync(~0u, inc, d);
    if ((threadIdx.x & 31) >= d) inc += u;
  }
  u32 w = 0;
  if ((threadIdx.x & 31) == 31) w = atomicAdd(&total, inc);
  w = __shfl_sync(~0u, w, 31);
  __syncthreads();
  if (!threadIdx.x) base = atomicAdd(count, total);
  __syncthreads();
  u32 at = base + w + inc - mine;
  UNROLL for (int k = 0; k < 4 * V; k++) if (mask >> k & 1) o[at++] =
      (e0 + k / 4 * blockDim.x) * 4 + k % 4;
}
K thresh_block4(int* R o, u32* c, const float4* R v, float t, int n) { thresh_t<1>(o, c, v, t); }
K thresh_block16(int* R o, u32* c, const float4* R v, float t, int n) { thresh_t<4>(o, c, v, t); }

K prop_naive(float* v, int* s, float* w, int k, int n) {
  int i = GX;
  for (int j = 0; j < k; j++) v[i] += w[(size_t)s[j] * n + i];
}
K prop_split(float* R v, const int* R s, const float4* R w, int k, int n) {
  int i = GX;
  float4 r = {0, 0, 0, 0};
  _Pragma("unroll 4") for (int j = blockIdx.y; j < k; j += gridDim.y) {
    float4 p = w[(size_t)s[j] * (n / 4) + i];
    r.x += p.x;
    r.y += p.y;
    r.z += p.z;
    r.w += p.w;
  }
  atomicAdd(v + 4 * i, r.x);
  atomicAdd(v + 4 * i + 1, r.y);
  atomicAdd(v + 4 * i + 2, r.z);
  atomicAdd(v + 4 * i + 3, r.w);
}

K dot_naive(float* o, float* a, float* b, int n) {
  int i = GX;
  if (i < n) atomicAdd(o, a[i] * b[i]);
}
K dot_tree(float* o, const float4* R a, const float4* R b, int n) {
  float r = 0;
  _Pragma("unroll 4") for (int i = GX; i < n / 4; i += gridDim.x * blockDim.x) {
    float4 p = a[i], q = b[i];
    r += p.x * q.x + p.y * q.y + p.z * q.z + p.w * q.w;
  }
  r = block_sum(r);
  if (!threadIdx.x) atomicAdd(o, r);
}

K colsum_naive(float* o, float* a, int n, int m) {
  int j = GX;
  float r = 0;
  for (int i = 0; i < n; i++) r += a[i * m + j];
  o[j] = r;
}
K colsum_split(float* R o, const float4* R a, int n, int m) {
  int j = GX;
  float4 r = {0, 0, 0, 0};
  _Pragma("unroll 8") for (int i = blockIdx.y; i < n; i += gridDim.y) {
    float4 p = a[i * (m / 4) + j];
    r.x += p.x;
    r.y += p.y;
    r.z += p.z;
    r.w += p.w;
  }
  atomicAdd(o + 4 * j, r.x);
  atomicAdd(o + 4 * j + 1, r.y);
  atomicAdd(o + 4 * j + 2, r.z);
  atomicAdd(o + 4 * j + 3, r.w);
}

K softmax_naive(float* o, float* a, int n, int m) {
  int i = GX;
  float hi = -3e38f, s = 0;
  for (int j = 0; j < m; j++) hi = fmaxf(hi, a[i * m + j]);
  for (int j = 0; j < m; j++) s += expf(a[i * m + j] - hi);
  for (int j = 0; j < m; j++) o[i * m + j] = expf(a[i * m + j] - hi) / s;
}
K softmax_reread(float4* R o, const float4* R a, int n, int m) {
  m /= 4;
  a += blockIdx.x * m;
  o += blockIdx.x * m;
  float hi = -3e38f, s = 0;
  _Pragma("unroll 4") for (int j = threadIdx.x; j < m; j += blockDim.x) {
    float4 p = a[j];
    hi = fmaxf(fmaxf(hi, fmaxf(p.x, p.y)), fmaxf(p.z, p.w));
  }
  hi = block_max(hi);
  for (int j = threadIdx.x; j < m; j += blockDim.x) {
    float4 p = a[j];
    s += expf(p.x - hi) + expf(p.y - hi) + expf(p.z - hi) + expf(p.w - hi);
  }
  s = block_sum(s);
#define F(c) expf(p.c - hi) / s
  for (int j = threadIdx.x; j < m; j += blockDim.x) {
    float4 p = a[j];
    o[j] = MAP4(F);
  }
#undef F
}
K softmax_regs(float4* R o, const float4* R a, int n, int m) {
  m /= 4;
  a += blockIdx.x * m;
  o += blockIdx.x * m;
  float hi = -3e38f, s = 0;
  float4 v[4];
  UNROLL for (int k = 0; k < 4; k++) {
    float4 p = v[k] = a[threadIdx.x + 256 * k];
    hi = fmaxf(fmaxf(hi, fmaxf(p.x, p.y)), fmaxf(p.z, p.w));
  }
  hi = block_max(hi);
#define F(c) expf(v[k].c - hi)
  UNROLL for (int k = 0; k < 4; k++) {
    v[k] = MAP4(F);
    s += v[k].x + v[k].y + v[k].z + v[k].w;
  }
#undef F
  s = block_sum(s);
#define F(c) v[k].c / s
  UNROLL for (int k = 0; k < 4; k++) o[threadIdx.x + 256 * k] = MAP4(F);
#undef F
}

#define CL(i, n) min(max(i, 0), n - 1)
K lap_naive(float* o, float* a, int n) {
  int k = GX, j = GY, i = blockIdx.z;
#define A(i, j, k) a[(CL(i, n) * n + CL(j, n)) * n + CL(k, n)]
  o[(i * n + j) * n + k] = A(i - 1, j, k) + A(i + 1, j, k) + A(i, j - 1, k) + A(i, j + 1, k) +
                           A(i, j, k - 1) + A(i, j, k + 1) - 6 * A(i, j, k);
}
template <int Z>
__device__ void lap_t(float4* R o, const float* R a, int n) {
  int k = GX * 4, j = GY, i0 = blockIdx.z * Z;
#define A4(i, j) (*(const float4*)&a[(CL(i, n) * n + CL(j, n)) * n + k])
  float4 lo = A4(i0 - 1, j), c = A4(i0, j);
  UNROLL for (int i = i0; i < i0 + Z; i++) {
    float4 hi = A4(i + 1, j), u = A4(i, j - 1), d = A4(i, j + 1);
    float l = A(i, j, k - 1), r = A(i, j, k + 4);
    o[((i * n + j) * n + k) / 4] = make_float4(
        lo.x + hi.x + u.x + d.x + l + c.y - 6 * c.x, lo.y + hi.y + u.y + d.y + c.x + c.z - 6 * c.y,
        lo.z + hi.z + u.z + d.z + c.y + c.w - 6 * c.z, lo.w + hi.w + u.w + d.w + c.z + r - 6 * c.w);
    lo = c;
    c = hi;
  }
}
K lap_v4z1(float4* R o, const float* R a, int n) { lap_t<1>(o, a, n); }
K lap_v4z2(float4* R o, const float* R a, int n) { lap_t<2>(o, a, n); }
K lap_v4z4(float4* R o, const float* R a, int n) { lap_t<4>(o, a, n); }
K lap_v4z8(float4* R o, const float* R a, int n) { lap_t<8>(o, a, n); }

K rows_naive(float* o, float* a, float* w, int n) {
  int j = GX, i = GY;
  float r = 0;
  for (int t = 0; t < 17; t++) r += w[t] * a[i * n + CL(j + t - 8, n)];
  o[i * n + j] = r;
}
K rows_v4(float4* R o, const float* R a, const float* R w, int n) {
  int j = GX * 4, i = GY;
  float v[20], r[4] = {};
  if (j >= 8 && j + 12 <= n) {
    UNROLL for (int t = 0; t < 5; t++) * (float4*)&v[4 * t] =
        *(const float4*)&a[i * n + j - 8 + 4 * t];
  } else {
    UNROLL for (int t = 0; t < 20; t++) v[t] = a[i * n + CL(j + t - 8, n)];
  }
  UNROLL for (int t = 0; t < 17; t++) {
    UNROLL for (int c = 0; c < 4; c++) r[c] += w[t] * v[t + c];
  }
  o[(i * n + j) / 4] = make_float4(r[0], r[1], r[2], r[3]);
}
K cols_naive(float* o, float* a, float* w, int n) {
  int j = GX, i = GY;
  float r = 0;
  for (int t = 0; t < 17; t++) r += w[t] * a[CL(i + t - 8, n) * n + j];
  o[i * n + j] = r;
}
template <int Y>
__device__ void cols_t(float4* R o, const float4* R a, const float* R w, int n) {
  int j = GX, i0 = GY * Y;
  float4 r[Y] = {};
  UNROLL for (int s = 0; s < Y + 16; s++) {
    float4 p = a[CL(i0 + s - 8, n) * (n / 4) + j];
    UNROLL for (int y = 0; y < Y; y++) if (s - y >= 0 && s - y < 17) {
      float c = w[s - y];
      r[y].x += c * p.x;
      r[y].y += c * p.y;
      r[y].z += c * p.z;
      r[y].w += c * p.w;
    }
  }
  UNROLL for (int y = 0; y < Y; y++) o[(i0 + y) * (n / 4) + j] = r[y];
}
K cols_v4y4(float4* R o, const float4* R a, const float* R w, int n) { cols_t<4>(o, a, w, n); }
K cols_v4y8(float4* R o, const float4* R a, const float* R w, int n) { cols_t<8>(o, a, w, n); }

K tr_naive(float* o, float* a, int n) {
  int j = GX, i = GY;
  o[i * n + j] = a[j * n + i];
}
K tr_shared(float* R o, const float* R a, int n) {
  __shared__ float s[64][65];
  int bx = blockIdx.x * 64, by = blockIdx.y * 64;
  UNROLL for (int r = 0; r < 64; r += 8) {
    UNROLL for (int c = 0; c < 64; c += 32) s[r + threadIdx.y][c + threadIdx.x] =
        a[(bx + r + threadIdx.y) * n + by + c + threadIdx.x];
  }
  __syncthreads();
  UNROLL for (int r = 0; r < 64; r += 8) {
    UNROLL for (int c = 0; c < 64; c += 32) o[(by + r + threadIdx.y) * n + bx + c + threadIdx.x] =
        s[c + threadIdx.x][r + threadIdx.y];
  }
}
K tr_regs(float4* R o, const float4* R a, int n) {
  int j = GX, i = GY;
  n /= 4;
  float4 p = a[(4 * j) * n + i], q = a[(4 * j + 1) * n + i], r = a[(4 * j + 2) * n + i],
         s = a[(4 * j + 3) * n + i];
  o[(4 * i) * n + j] = make_float4(p.x, q.x, r.x, s.x);
  o[(4 * i + 1) * n + j] = make_float4(p.y, q.y, r.y, s.y);
  o[(4 * i + 2) * n + j] = make_float4(p.z, q.z, r.z, s.z);
  o[(4 * i + 3) * n + j] = make_float4(p.w, q.w, r.w, s.w);
}

K hist_naive(u32* o, unsigned char* a, int n) {
  int i = GX;
  if (i < n) atomicAdd(o + a[i], 1);
}
template <int C>
__device__ void hist_t(u32* R o, const uint4* R a, int n) {
  __shared__ u32 s[256 * C];
  for (int k = threadIdx.x; k < 256 * C; k += blockDim.x) s[k] = 0;
  __syncthreads();
  for (int i = GX; i < n / 16; i += gridDim.x * blockDim.x) {
    uint4 p = a[i];
    u32 w[4] = {p.x, p.y, p.z, p.w};
    UNROLL for (int k = 0; k < 16; k++)
        atomicAdd(&s[(w[k / 4] >> 8 * (k % 4) & 255) * C + threadIdx.x % C], 1);
  }
  __syncthreads();
  for (int k = threadIdx.x; k < 256; k += blockDim.x) {
    u32 t = 0;
    for (int c = 0; c < C; c++) t += s[k * C + (c + k) % C];
    atomicAdd(o + k, t);
  }
}
K hist_shared(u32* R o, const uint4* R a, int n) { hist_t<1>(o, a, n); }
K hist_shared32(u32* R o, const uint4* R a, int n) { hist_t<32>(o, a, n); }

K take_naive(float* o, float* a, int* x, int n, int m) {
  int i = GX;
  if (i < n) o[i] = a[x[i]];
}
K take_checked(float4* R o, const float* R a, const int4* R x, int n, int m) {
  int4 p = x[GX];
#define F(c) ((u32)p.c < (u32)m ? a[p.c] : 0.f)
  o[GX] = MAP4(F);
#undef F
}

K nbody_naive(float* o, float* x, float* y, float* z, float* m, int n) {
  int i = GX;
  float r = 0;
  for (int j = 0; j < n; j++) {
    float a = x[i] - x[j], b = y[i] - y[j], c = z[i] - z[j];
    r += m[j] * rsqrtf(a * a + b * b + c * c + 1e-3f);
  }
  o[i] = m[i] * r;
}
K nbody_tiled(float* R o, const float* R x, const float* R y, const float* R z, const float* R m,
              int n) {
  __shared__ float4 s[256];
  float px[4], py[4], pz[4], r[4] = {};
  UNROLL for (int k = 0; k < 4; k++) {
    px[k] = x[GX * 4 + k];
    py[k] = y[GX * 4 + k];
    pz[k] = z[GX * 4 + k];
  }
  for (int j0 = blockIdx.y * 256; j0 < n; j0 += gridDim.y * 256) {
    int j = j0 + threadIdx.x;
    __syncthreads();
    s[threadIdx.x] = make_float4(x[j], y[j], z[j], m[j]);
    __syncthreads();
    _Pragma("unroll 8") for (int t = 0; t < 256; t++) {
      float4 q = s[t];
      UNROLL for (int k = 0; k < 4; k++) {
        float a = px[k] - q.x, b = py[k] - q.y, c = pz[k] - q.z;
        r[k] += q.w * rsqrtf(a * a + b * b + c * c + 1e-3f);
      }
    }
  }
  UNROLL for (int k = 0; k < 4; k++) atomicAdd(o + GX * 4 + k, m[GX * 4 + k] * r[k]);
}

K flops_naive(double* o, double* a, int k) {
  int i = GX;
  double b = 1, x = a[i];
  for (int t = 0; t < k; t++) b = b * x + 2.0;
  o[i] = -b;
}
K flops_v2(double2* R o, const double2* R a, int k) {
  double2 x = a[GX], b = {1, 1};
  _Pragma("unroll 32") for (int t = 0; t < k; t++) {
    b.x = b.x * x.x + 2.0;
    b.y = b.y * x.y + 2.0;
  }
  o[GX] = make_double2(-b.x, -b.y);
}

K mm_naive(float* o, float* a, float* b, int n) {
  int j = GX, i = GY;
  float r = 0;
  for (int k = 0; k < n; k++) r += a[i * n + k] * b[k * n + j];
  o[i * n + j] = r;
}
K __launch_bounds__(256) mm_regs(float* R o, const float* R a, const float* R b,
                                 int n) {  // 8x8 a thread, no shared memory
  int j = blockIdx.x * 128 + threadIdx.x * 4, i = GY * 8;
  float r[8][8] = {};
  for (int k = 0; k < n; k += 4) {
    float p[8][4];
    UNROLL for (int y = 0; y < 8; y++) * (float4*)p[y] = *(const float4*)&a[(i + y) * n + k];
    UNROLL for (int t = 0; t < 4; t++) {
      float q[8];
      *(float4*)q = *(const float4*)&b[(k + t) * n + j];
      *(float4*)(q + 4) = *(const float4*)&b[(k + t) * n + j + 64];
      UNROLL for (int y = 0; y < 8; y++) {
        UNROLL for (int x = 0; x < 8; x++) r[y][x] += p[y][t] * q[x];
      }
    }
  }
  UNROLL for (int y = 0; y < 8; y++) {
    *(float4*)&o[(i + y) * n + j] = *(float4*)r[y];
    *(float4*)&o[(i + y) * n + j + 64] = *(float4*)(r[y] + 4);
  }
}
K __launch_bounds__(256, 2) mm_shared(float* R o, const float* R a, const float* R b,
                                      int n) {  // 128x128x16 tiles, next tile prefetched
  __shared__ __align__(16) float sa[16][132], sb[16][128];
  int tx = threadIdx.x, ty = threadIdx.y, id = ty * 16 + tx, i0 = blockIdx.y * 128,
      j0 = blockIdx.x * 128;
  float r[8][8] = {};
  float4 fa[2], fb[2];
#define FETCH(k)                                                                \
  UNROLL for (int u = 0; u < 2; u++) {                                          \
    fa[u] = *(const float4*)&a[(i0 + id / 4 + 64 * u) * n + (k) + id % 4 * 4];  \
    fb[u] = *(const float4*)&b[((k) + id / 32 + 8 * u) * n + j0 + id % 32 * 4]; \
  }
  FETCH(0)
  for (int k = 0; k < n; k += 16) {
    __syncthreads();
    UNROLL for (int u = 0; u < 2; u++) {
      int y = id / 4 + 64 * u, t = id % 4 * 4;
      sa[t][y] = fa[u].x;
      sa[t + 1][y] = fa[u].y;
      sa[t + 2][y] = fa[u].z;
      sa[t + 3][y] = fa[u].w;
      *(float4*)&sb[id / 32 + 8 * u][id % 32 * 4] = fb[u];
    }
    __syncthreads();
    if (k + 16 < n) {
      FETCH(k + 16)
    }
    UNROLL for (int t = 0; t < 16; t++) {
      float p[8], q[8];
      *(float4*)p = *(float4*)&sa[t][ty * 4];
      *(float4*)(p + 4) = *(float4*)&sa[t][ty * 4 + 64];
      *(float4*)q = *(float4*)&sb[t][tx * 4];
      *(float4*)(q + 4) = *(float4*)&sb[t][tx * 4 + 64];
      UNROLL for (int y = 0; y < 8; y++) {
        UNROLL for (int x = 0; x < 8; x++) r[y][x] += p[y] * q[x];
      }
    }
  }
  UNROLL for (int y = 0; y < 8; y++) {
    float* row = &o[(i0 + ty * 4 + y % 4 + y / 4 * 64) * n + j0 + tx * 4];
    *(float4*)row = *(float4*)r[y];
    *(float4*)(row + 64) = *(float4*)(r[y] + 4);
  }
}
