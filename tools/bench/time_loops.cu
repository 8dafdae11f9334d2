// Periodic heat in two dimensions, by hand. The side n is a power of two.
#include <cooperative_groups.h>

// Four adjacent cells of the next step, from the rows around them and the cells at their two ends.
__device__ float4 diffused(float4 above, float4 row, float4 below, float west, float east) {
  return make_float4(0.2f * (row.x + above.x + below.x + west + row.y),
                     0.2f * (row.y + above.y + below.y + row.x + row.z),
                     0.2f * (row.z + above.z + below.z + row.y + row.w),
                     0.2f * (row.w + above.w + below.w + row.z + east));
}

__device__ float4 packetAt(const float* u, int n, int i, int j) {
  return *reinterpret_cast<const float4*>(u + (i & (n - 1)) * n + j);
}

__device__ void updatePacket(float* next, const float* u, int n, int packet) {
  const int i = 4 * packet >> (__ffs(n) - 1), j = 4 * packet & (n - 1);
  const float* row = u + i * n;
  *reinterpret_cast<float4*>(next + i * n + j) =
      diffused(packetAt(u, n, i - 1, j), packetAt(u, n, i, j), packetAt(u, n, i + 1, j),
               row[(j - 1) & (n - 1)], row[(j + 4) & (n - 1)]);
}

extern "C" __global__ void one_step(float* next, const float* u, int n) {
  updatePacket(next, u, n, blockIdx.x * blockDim.x + threadIdx.x);
}

extern "C" __global__ void __launch_bounds__(1024)
    all_steps(float* u, float* next, int n, int steps) {
  while (steps-- > 0) {
    for (int packet = blockIdx.x * 1024 + threadIdx.x; packet < n * n / 4; packet += gridDim.x * 1024)
      updatePacket(next, u, n, packet);
    if (gridDim.x > 1) {
      cooperative_groups::this_grid().sync();
    } else {
      __syncthreads();
    }
    float* done = next;
    next = u;
    u = done;
  }
}

// A warp streams down a band of 128 columns. Each level of its pipeline is one step, and keeps two
// rows in registers. Bands, and runs of rows, overlap by the number of levels.
template <int Levels>
__device__ void stream(float* __restrict__ next, const float* __restrict__ u, int n, int rows) {
  const int lane = threadIdx.x % 32;
  const int bandStart = (blockIdx.x * 4 + threadIdx.x / 32) * (128 - 2 * Levels);
  if (bandStart >= n) return;
  const int column = bandStart - Levels + 4 * lane, j = column & (n - 1), first = blockIdx.y * rows;
  const bool stores = 4 * lane >= Levels && 4 * lane < 128 - Levels && column < n;
  float4 above[Levels] = {}, middle[Levels] = {};
  float4 ahead[2] = {packetAt(u, n, first - Levels, j), packetAt(u, n, first - Levels + 1, j)};
#pragma unroll 6
  for (int i = first - Levels; i < first + rows + Levels; ++i) {
    float4 fed = ahead[0];
    ahead[0] = ahead[1];
    ahead[1] = packetAt(u, n, i + 2, j);
#pragma unroll
    for (int level = 0; level < Levels; ++level) {
      const float4 row = middle[level];
      const float4 out = diffused(above[level], row, fed, __shfl_up_sync(~0u, row.w, 1),
                                  __shfl_down_sync(~0u, row.x, 1));
      above[level] = row;
      middle[level] = fed;
      fed = out;
    }
    if (stores && i - Levels >= first) *reinterpret_cast<float4*>(next + (i - Levels) * n + j) = fed;
  }
}

extern "C" __global__ void __launch_bounds__(128)
    steps_4(float* next, const float* u, int n, int rows) {
  stream<4>(next, u, n, rows);
}

extern "C" __global__ void __launch_bounds__(128)
    steps_8(float* next, const float* u, int n, int rows) {
  stream<8>(next, u, n, rows);
}
