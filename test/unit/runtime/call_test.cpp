#include <sys/wait.h>
#include <unistd.h>

#include <barrier>

#include "runtime/cpu/thread_pool.h"
#include "test/support/runtime/device_tests.h"

namespace ndk::test {
namespace {

std::shared_ptr<rt::Kernel> compileForReal(const char* source) {
  return moduleOf(source).kernel(0);
}

INSTANTIATE_TEST_SUITE_P(Real, OnDevice,
                         testing::Values(TestDevice{Device::cpu(), compileForReal},
                                         TestDevice{Device::cuda(), compileForReal}));

/// A variant of one launch of `tasks` tasks, which is worth threads.
rt::Variant variantRunning(std::int64_t tasks, rt::HostFunction function) {
  rt::Variant variant;
  variant.sizes = {{rt::SizeOp::Constant, tasks}};
  variant.steps = {{.grid = {0, rt::kNoSize, rt::kNoSize}}};
  variant.functions = {"f"};
  variant.entries = {std::move(function)};
  return variant;
}

TEST(Supplier, IsCalledOnceWhenEightThreadsArriveTogether) {
  std::atomic<int> compiled = 0;
  std::atomic<int> ran = 0;
  const rt::Kernel kernel({}, [&](rt::Target, const rt::DeviceInfo&, const rt::CallFacts&) {
    ++compiled;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    return variantRunning(1, [&](const auto&...) { ++ran; });
  });
  std::barrier start(8);
  std::vector<std::jthread> threads;
  for (int t = 0; t < 8; ++t) {
    threads.emplace_back([&] {
      start.arrive_and_wait();
      kernel.call({});
    });
  }
  threads.clear();
  EXPECT_EQ(compiled, 1);
  EXPECT_EQ(ran, 8);
}

TEST(Supplier, IsTriedAgainAfterItThrows) {
  int attempts = 0;
  const rt::Kernel kernel({}, [&](rt::Target, const rt::DeviceInfo&, const rt::CallFacts&) {
    if (++attempts == 1) throw CompileError("not yet");
    return variantRunning(1, [](const auto&...) {});
  });
  EXPECT_THROW(kernel.call({}), CompileError);
  EXPECT_NO_THROW(kernel.call({}));
}

TEST(Caller, MayCallTheSameKernelWhileItAllocates) {
  struct Nesting : Outputs {
    void* allocateOutput(int parameter, DType type, rt::Shape extents, Device device) override {
      run(*kernel, {.caller = &inner}, to_device(Ints{1, 1}, Device::cpu()));
      return Outputs::allocateOutput(parameter, type, extents, device);
    }
    std::shared_ptr<rt::Kernel> kernel = compileForReal(kSum);
    Outputs inner;
  } outer;
  for (int round = 0; round < 3; ++round) {
    run(*outer.kernel, {.caller = &outer}, to_device(Ints{20, 30}, Device::cpu()));
    EXPECT_EQ(outer.values<std::int64_t>().at(0), 50);
    EXPECT_EQ(outer.inner.values<std::int64_t>().at(0), 2);
  }
}

TEST(Caller, MayAlignASmallResultToEightBytes) {
  struct Shifting : Outputs {
    void* allocateOutput(int, DType, rt::Shape, Device) override { return &words[1]; }
    alignas(16) std::int64_t words[3] = {};
  } caller;
  const auto x = to_device(Ints{20, 30}, Device::cpu());
  run(*compileForReal(kSum), {.caller = &caller}, x);
  EXPECT_EQ(caller.words[1], 50);
  const auto copy = compileForReal("(int64[n] y) << [n] << (int32[n] x): y(i0) = x(i0);");
  EXPECT_THROW(run(*copy, {.caller = &caller}, x), DeviceError);
}

bool runsEachTaskOnce(std::int64_t tasks) {
  std::vector<std::atomic<int>> counts(tasks);
  rt::parallelFor(tasks, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t task = begin; task < end; ++task) ++counts[task];
  });
  return std::ranges::all_of(counts, [](const std::atomic<int>& count) { return count == 1; });
}

TEST(ThreadPool, RunsEachTaskOnceWhoeverElseUsesIt) {
  std::vector<std::jthread> threads;
  for (int t = 0; t < 3; ++t) {
    threads.emplace_back([] {
      for (int tasks = 0; tasks < 1000; ++tasks) EXPECT_TRUE(runsEachTaskOnce(tasks));
    });
  }
}

TEST(ThreadPool, PassesOnAnException) {
  const auto throwAtEnd = [](auto, auto, std::int64_t, std::int64_t end, const auto&) {
    if (end == 1000) throw std::logic_error("from a task");
  };
  const rt::Kernel kernel({{}, {variantRunning(1000, throwAtEnd)}});
  EXPECT_ERROR(std::logic_error, kernel.call({}), "from a task");
  EXPECT_TRUE(runsEachTaskOnce(1000));
}

/// Each task waits for all the others, so it ends only if that many threads run at once.
void meetOnThreads(int threads) {
  std::barrier all(threads);
  rt::parallelFor(threads, [&](const auto&...) { all.arrive_and_wait(); });
}

class InFreshProcess : public testing::Test {
  void SetUp() override { GTEST_FLAG_SET(death_test_style, "threadsafe"); }
};

TEST_F(InFreshProcess, AForkedChildGetsThreadsOfItsOwn) {
  const auto runForkAndRun = [] {
    setenv("NDK_NUM_THREADS", "5", 1);
    meetOnThreads(5);
    if (fork() == 0) {
      alarm(60);
      meetOnThreads(5);
      _exit(0);
    }
    int status = -1;
    wait(&status);
    _exit(status == 0 && rt::cpu::threadCount() == 5 ? 0 : 1);
  };
  EXPECT_EXIT(runForkAndRun(), testing::ExitedWithCode(0), "");
}

TEST_F(InFreshProcess, ABadThreadCountIsAnError) {
  const auto report = [] {
    setenv("NDK_NUM_THREADS", "many", 1);
    std::fputs(messageOf<DeviceError>(rt::cpu::threadCount).c_str(), stderr);
    _exit(0);
  };
  EXPECT_EXIT(report(), testing::ExitedWithCode(0), "NDK_NUM_THREADS is `many`");
}

TEST_F(InFreshProcess, ADeferredFailureThatIsNeverThrownIsPrintedAtExit) {
  const auto failAndExit = [] {
    const auto x = to_device(Ints{4});
    run(*compileForReal(kTake), {.deferred = true}, x, x, to_device(Ints{0}));
    std::exit(0);
  };
  EXPECT_EXIT(failAndExit(), testing::ExitedWithCode(0),
              "never reported:.*index 4 is out of range");
}

}  // namespace
}  // namespace ndk::test
