// Prints what a C++ call costs the host, beside a bare launch of an empty kernel.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <functional>
#include <vector>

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

struct Contender {
  const char* label;
  std::function<void(int)> call;
  std::vector<double> batches;
};

/// Batches are short, so that the GPU's queue never fills, and the contenders take turns, since the
/// driver's own cost drifts. The median batch counts.
void report(std::vector<Contender> contenders) {
  constexpr int kCalls = 200;
  for (int batch = 0; batch < 201; ++batch) {
    for (Contender& contender : contenders) {
      const auto start = std::chrono::steady_clock::now();
      for (int i = 0; i < kCalls; ++i) contender.call(batch * kCalls + i);
      const std::chrono::duration<double, std::micro> time =
          std::chrono::steady_clock::now() - start;
      contender.batches.push_back(time.count() / kCalls);
      ndk::synchronize();
    }
  }
  for (auto& [label, call, batches] : contenders) {
    std::ranges::sort(batches);
    std::printf("%-36s %6.2f us\n", label, batches[batches.size() / 2]);
  }
}

Contender bareLaunch() {
  const ndk::rt::cuda::Driver& driver = ndk::rt::cuda::driver();
  void* module = nullptr;
  void* function = nullptr;
  driver.check(driver.moduleLoadDataEx(&module, kEmptyKernel, 0, nullptr, nullptr), "load");
  driver.check(driver.moduleGetFunction(&function, module, "empty"), "load");
  return {"bare cuLaunchKernel", [&driver, function](int) {
            std::uint64_t word = 0;
            void* parameters[] = {&word, &word, &word, &word};
            driver.launchKernel(function, 1, 1, 1, 32, 1, 1, 0, nullptr, parameters, nullptr);
          }};
}

}  // namespace

int main() {
  const auto x = ndk::Array<float, 1>::zeros({8});
  const auto y = ndk::Array<float, 2>::zeros({8, 8});
  const auto total = ndk::Array<float, 0>::zeros({});
  std::printf("on %s\n", x.device().name().c_str());
  const auto withNewLayout = [&](int call) {
    const ndk::View<float, 1> first(x.data(), {1}, {call}, x.device());
    kernels::outer_product(first, x, y.slice(0, 0, 1));
  };
  std::vector<Contender> contenders{
      {"outer_product, output passed", [&](int) { kernels::outer_product(x, x, y); }},
      {"outer_product, output allocated", [&](int) { kernels::outer_product(x, x); }},
      {"outer_product, new layout each time", withNewLayout},
      {"dot, output passed", [&](int) { kernels::dot(x, x, total); }}};
  if (x.device().is_cuda()) contenders.push_back(bareLaunch());
  report(std::move(contenders));
}
