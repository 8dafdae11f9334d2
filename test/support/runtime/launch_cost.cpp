// Prints what a C++ call costs the host, beside a bare launch of an empty kernel.

#include <algorithm>
#include <chrono>
#include <cstdio>

#include "dot.h"
#include "outer_product.h"
#include "runtime/cuda/driver.h"

namespace {

constexpr const char* kEmptyKernel = R"(
.version 6.3
.target sm_60
.address_size 64
.visible .entry empty(.param .u64 a, .param .u64 b, .param .u64 c, .param .u64 d) { ret; }
)";

/// Batches are short, so that the GPU's queue never fills. The median one counts.
template <class Call>
void report(const char* label, Call call) {
  constexpr int kCalls = 200;
  std::vector<double> batches;
  for (int batch = 0; batch < 101; ++batch) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < kCalls; ++i) call(batch * kCalls + i);
    const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    batches.push_back(time.count() / kCalls);
    ndk::synchronize();
  }
  std::ranges::sort(batches);
  std::printf("%-36s %6.2f us\n", label, batches[batches.size() / 2]);
}

void reportBareLaunch() {
  const ndk::rt::cuda::Driver& driver = ndk::rt::cuda::driver();
  void* module = nullptr;
  void* function = nullptr;
  driver.check(driver.moduleLoadDataEx(&module, kEmptyKernel, 0, nullptr, nullptr), "load");
  driver.check(driver.moduleGetFunction(&function, module, "empty"), "load");
  std::uint64_t word = 0;
  void* parameters[] = {&word, &word, &word, &word};
  report("bare cuLaunchKernel", [&](int) {
    driver.launchKernel(function, 1, 1, 1, 32, 1, 1, 0, nullptr, parameters, nullptr);
  });
}

}  // namespace

int main() {
  const auto x = ndk::Array<float, 1>::zeros({8});
  const auto y = ndk::Array<float, 2>::zeros({8, 8});
  const auto total = ndk::Array<float, 0>::zeros({});
  std::printf("on %s\n", x.device().name().c_str());
  if (x.device().is_cuda()) reportBareLaunch();
  report("outer_product, output passed", [&](int) { kernels::outer_product(x, x, y); });
  report("outer_product, output allocated", [&](int) { kernels::outer_product(x, x); });
  report("outer_product, new layout each time", [&](int call) {
    const ndk::View<float, 1> first(x.data(), {1}, {call}, x.device());
    kernels::outer_product(first, x, y.slice(0, 0, 1));
  });
  report("dot, output passed", [&](int) { kernels::dot(x, x, total); });
}
