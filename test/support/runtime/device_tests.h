#pragma once

#include <atomic>
#include <thread>

#include "test/support/runtime/calls.h"

/// Rules of a call that hold on every device. A program instantiates them for those that it has.
namespace ndk::test {

struct TestDevice {
  Device device;
  std::shared_ptr<rt::Kernel> (*compile)(const char* source);
};

inline std::ostream& operator<<(std::ostream& out, const TestDevice& tested) {
  return out << tested.device.name();
}

constexpr const char* kCopy = "(int32[n,m] y) << [n,m] << (int32[n,m] x): y(i0,i1) = x(i0,i1);";
constexpr const char* kTake =
    "(int32[m] y) << [m] << (int32[n] x, int32[m] at):\n\ty(i0) = x(at(i0));";
constexpr const char* kSum = "(int64 total = 0) << [n] << (int32[n] x): total += x(i0);";

using Ints = std::vector<int>;

class OnDevice : public testing::TestWithParam<TestDevice> {
 protected:
  void SetUp() override {
    if (device.is_cuda() && !rt::whyNoGpu().empty()) GTEST_SKIP() << rt::whyNoGpu();
  }

  std::shared_ptr<rt::Kernel> compile(const char* source) const {
    return GetParam().compile(source);
  }
  Array<int, 1> ints(const Ints& values) const { return to_device(values, device); }

  const Device device = GetParam().device;
  const rt::Target target = device.is_cuda() ? rt::Target::Cuda : rt::Target::Cpu;
  Outputs outputs;
};

TEST_P(OnDevice, AllocatedOutputsStartAsZerosAndPassedOnesKeepTheirContents) {
  const auto kernel = compile("(int32[n] y) << [i in 0:n:2] << (int32[n] x): y(i) = x(i) + 1;");
  run(*kernel, {.caller = &outputs}, ints({1, 2, 3, 4}));
  EXPECT_EQ(outputs.values(), (Ints{2, 0, 4, 0}));
  const auto y = ints({9, 9, 9, 9});
  run(*kernel, {}, ints({1, 2, 3, 4}), y);
  EXPECT_EQ(y.to_vector(), (Ints{2, 9, 4, 9}));
}

TEST_P(OnDevice, ScratchStartsAsZerosOnEveryCall) {
  const auto kernel = compile(
      "(int32[n] y, int32[n] t @scratch) << [n] << (int32[n] x): int32 old = t(i0); t(i0) = 7; "
      "y(i0) = old + x(i0);");
  for (int round = 0; round < 2; ++round) {
    run(*kernel, {.caller = &outputs}, ints({1, 2}));
    EXPECT_EQ(outputs.values(), (Ints{1, 2}));
  }
}

TEST_P(OnDevice, EmptyArraysMayBeNull) {
  run(*compile(kSum), {.caller = &outputs}, View<int, 1>(nullptr, {0}, device));
  EXPECT_EQ(outputs.values<std::int64_t>(), std::vector<std::int64_t>{0});
  run(*compile(kCopy), {.caller = &outputs}, View<int, 2>(nullptr, {0, 5}, device));
  EXPECT_EQ(outputs.shape, (std::vector<std::int64_t>{0, 5}));
  EXPECT_ERROR(ArgumentError, run(*compile(kSum), {}, View<int, 1>(nullptr, {1}, device)),
               "null address");
}

TEST_P(OnDevice, ARepeatedCallSeesNewAddressesScalarsAndSizes) {
  const auto kernel =
      compile("(int32[k] y) << [k] << (int32[:] x, int32 k, int8 add): y(i0) = x(0) + add + i0;");
  for (const int k : {2, 2, 3, 2}) {
    for (const int add : {1, 50}) {
      run(*kernel, {.caller = &outputs}, ints({k * 100}), k, add);
      ASSERT_EQ(std::ssize(outputs.values()), k);
      EXPECT_EQ(outputs.values().back(), k * 100 + add + k - 1);
    }
  }
  EXPECT_ERROR(ArgumentError, run(*kernel, {.caller = &outputs}, ints({1}), 2, 300),
               "cannot hold 300");
}

TEST_P(OnDevice, ScalarsMayBeArraysOfRankZero) {
  const auto kernel = compile("(int32[k] y) << [k] << (int32 k, int32 value): y(i0) = value;");
  const auto scalars = ints({0, 0});
  for (const int k : {2, 3}) {
    copy(scalars, ints({k, 10 * k}));
    run(*kernel, {.caller = &outputs}, scalars[0], scalars[1]);
    EXPECT_EQ(outputs.values(), Ints(k, 10 * k));
  }
}

TEST_P(OnDevice, AnInputThatOverlapsAnOutputIsCopiedFirst) {
  const auto kernel = compile(kCopy);
  for (int round = 0; round < 2; ++round) {
    const auto a = counting({3, 3}, device);
    run(*kernel, {}, a.transposed(), a);
    EXPECT_EQ(a.to_vector(), (Ints{0, 3, 6, 1, 4, 7, 2, 5, 8}));
  }
  const auto row = counting({1, 6}, device);
  run(*kernel, {}, row.slice(1, 4, -1, -2), row.slice(1, 0, 3));
  EXPECT_EQ(row.to_vector(), (Ints{4, 2, 0, 3, 4, 5}));
}

TEST_P(OnDevice, OutputsMayInterleaveButNotOverlap) {
  const auto kernel = compile("(int32[n] a, int32[n] b) << [n] << (): a(i0) = 1; b(i0) = 2;");
  const auto both = ints(Ints(6));
  run(*kernel, {}, both.slice(0, 0, 4, 2), both.slice(0, 1, 4, 2));
  EXPECT_EQ(both.to_vector(), (Ints{1, 2, 1, 2, 0, 0}));
  EXPECT_ERROR(ArgumentError, run(*kernel, {}, both.slice(0, 0, 4, 2), both.slice(0, 2, 6, 2)),
               "the outputs `a` and `b` overlap");
}

TEST_P(OnDevice, HostArraysOfAnyStridesAreCopiedInAndBack) {
  const auto kernel = compile(kCopy);
  const auto x = counting({4, 6});
  const View<int, 2> views[] = {x.transposed(), x.slice(0, 3, -1, -1), x.slice(1, 5, -1, -2),
                                View<int, 2>(x.data(), {3, 6}, {0, 1}, Device())};
  for (const View<int, 2>& view : views) {
    run(*kernel, {.target = target, .caller = &outputs}, view);
    EXPECT_EQ(outputs.buffers[1].device(), Device::cpu());
    EXPECT_EQ(outputs.values(), view.to_vector());
  }
  const auto y = Array<int, 2>::zeros({2, 4}, Device::cpu());
  run(*kernel, {.target = target}, counting({2, 2}), y.slice(1, 3, -1, -2));
  EXPECT_EQ(y.to_vector(), (Ints{0, 1, 0, 0, 0, 3, 0, 2}));
}

TEST_P(OnDevice, MisalignedHostElementsGiveRightValues) {
  alignas(16) unsigned char bytes[16] = {0, 1, 0, 0, 0, 2, 0, 0, 0};
  run(*compile(kSum), {.target = target, .caller = &outputs},
      View<int, 1>(reinterpret_cast<int*>(bytes + 1), {2}));
  EXPECT_EQ(outputs.values<std::int64_t>(), std::vector<std::int64_t>{3});
}

template <class T>
void checkStridedCopies(Device device) {
  const auto host = Array<T, 3>::zeros({3, 4, 50}, Device::cpu());
  for (int i = 0; i < host.size(); ++i) host.data()[i] = static_cast<T>(i % 101);
  const auto pick = [](const View<T, 3>& view) {
    return view.slice(2, 49, 2, -3).transposed({1, 2, 0});
  };
  const auto there = host.to(device);
  EXPECT_EQ(pick(there).to_vector(), pick(host).to_vector());
  const auto other = Array<T, 3>::zeros({3, 4, 50}, device);
  copy(pick(other), pick(host));
  EXPECT_EQ(pick(other.to(Device::cpu())).to_vector(), pick(host).to_vector());
  EXPECT_EQ(other[0][0][48].item(), T{});
}

TEST_P(OnDevice, StridedCopiesMoveElementsOfEverySize) {
  checkStridedCopies<std::uint8_t>(device);
  checkStridedCopies<std::int16_t>(device);
  checkStridedCopies<float>(device);
  checkStridedCopies<double>(device);
  checkStridedCopies<std::complex<double>>(device);
}

TEST_P(OnDevice, ALaunchCheckFailsBeforeAnythingIsWritten) {
  const auto kernel =
      compile("(int32[n] y = 5) << [n] << (int32[m] x, int32 k): y(i0) = x(i0 + k);");
  const auto y = ints({1, 1});
  run(*kernel, {}, ints({7, 8, 9}), 1, y);
  EXPECT_ERROR(BoundsError, run(*kernel, {}, ints({7, 8, 9}), 2, y),
               "index 3 is out of range for `x`, whose shape is (3,)");
  EXPECT_EQ(y.to_vector(), (Ints{8, 9}));
}

TEST_P(OnDevice, AFailedCheckIsReportedAndTheNextCallRuns) {
  const auto kernel = compile(kTake);
  for (const int bad : {-1, 3}) {
    EXPECT_EQ(messageOf<BoundsError>(
                  [&] { run(*kernel, {.caller = &outputs}, ints({5, 6, 7}), ints({0, bad})); }),
              "k.ndk:2:10: error: index " + std::to_string(bad) +
                  " is out of range for `x`, whose shape is (3,) [out-of-bounds]\n\ty(i0) = "
                  "x(at(i0));\n\t        ^\nnote: at i0 = 1");
    run(*kernel, {.caller = &outputs}, ints({5, 6, 7}), ints({2, 0}));
    EXPECT_EQ(outputs.values(), (Ints{7, 5}));
  }
}

TEST_P(OnDevice, ADeferredFailureIsThrownOnceEvenIfItsKernelHasGone) {
  const auto x = ints({5, 6, 7});
  const auto y = ints({0});
  const auto bad = ints({8});
  run(*compile(kTake), {.deferred = true}, x, bad, y);
  EXPECT_ERROR(BoundsError, synchronize(), "index 8 is out of range");
  EXPECT_NO_THROW(synchronize());

  const auto kernel = compile(kTake);
  run(*kernel, {.deferred = true}, x, bad, y);
  rt::waitForStream(device, nullptr);
  EXPECT_ERROR(BoundsError, run(*kernel, {}, x, ints({1}), y), "index 8 is out of range");
  run(*kernel, {.deferred = true}, x, ints({1}), y);
  synchronize();
  EXPECT_EQ(y.to_vector(), Ints{6});
}

TEST_P(OnDevice, EachThreadGetsItsOwnFailure) {
  const auto kernel = compile(kTake);
  const auto x = ints({5, 6, 7});
  std::vector<std::jthread> threads;
  for (int t = 0; t < 8; ++t) {
    threads.emplace_back([&, t] {
      const auto at = ints({t});
      const auto y = ints({0});
      const std::string expected = t < 3 ? "nothing was thrown" : "index " + std::to_string(t);
      for (int round = 0; round < 50; ++round)
        EXPECT_ERROR(BoundsError, run(*kernel, {}, x, at, y), expected);
    });
  }
}

TEST_P(OnDevice, ADeferredFailureNeitherHidesNorStopsThatOfAnotherThread) {
  const auto kernel = compile(kTake);
  const auto x = ints({5, 6, 7});
  const auto y = ints({0});
  const auto good = ints({2});
  const Array<int, 1> bad[] = {ints({8}), ints({9})};
  for (const auto& at : bad)
    std::jthread([&] { run(*kernel, {.deferred = true}, x, at, y); }).join();
  rt::waitForStream(device, nullptr);
  run(*kernel, {.deferred = true}, x, good, y);
  EXPECT_EQ(y.to_vector(), Ints{7});
  EXPECT_ERROR(BoundsError, synchronize(), "index 8 is out of range");
  EXPECT_ERROR(BoundsError, synchronize(), "index 9 is out of range");
  EXPECT_NO_THROW(synchronize());
}

TEST_P(OnDevice, ConcurrentReductionsKeepTheirTemporariesApart) {
  const auto kernel = compile(kSum);
  std::vector<std::jthread> threads;
  for (int t = 1; t <= 4; ++t) {
    threads.emplace_back([&, t] {
      const auto x = ints(Ints(20'000, t));
      const auto total = Array<std::int64_t, 0>::zeros({}, device);
      for (int round = 0; round < 5; ++round) {
        run(*kernel, {}, x, total);
        EXPECT_EQ(total.item(), 20'000 * t);
      }
    });
  }
}

TEST_P(OnDevice, EachStepOfASerialAxisSeesTheLast) {
  const auto kernel = compile(
      "(int32[s,n] u) << [serial t in 1:s, i in 1:n] << (): u(t,i) = u(t-1,i-1) + u(t-1,i);");
  for (int round = 0; round < 2; ++round) {
    const auto u = Array<int, 2>::zeros({5, 6}, device);
    copy(u[0], ints({0, 1, 0, 0, 0, 0}));
    run(*kernel, {}, u);
    EXPECT_EQ(u[4].to_vector(), (Ints{0, 1, 4, 6, 4, 1}));
  }
}

}  // namespace ndk::test
