#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "compiler/driver/jit.h"
#include "runtime/cuda/driver.h"
#include "runtime/cuda/modules.h"
#include "runtime/device/backend.h"
#include "test/support/runtime/device_tests.h"
#include "test/support/runtime/mock_cuda.h"

namespace {
thread_local long heapAllocations = 0;
}

void* operator new(std::size_t bytes) {
  ++heapAllocations;
  if (void* memory = std::malloc(bytes + 1)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }

namespace ndk::test {
namespace {

MockCuda& openMock() {
  void* library = dlopen("libndk_mock_cuda.so", RTLD_NOW);
  if (library == nullptr) throw std::runtime_error(dlerror());
  return *reinterpret_cast<MockCuda* (*)()>(dlsym(library, "mockCuda"))();
}

MockCuda& mock = openMock();

/// The mock runs the simulator's functions in place of PTX.
rt::Variant forMock(rt::Variant simulated, const std::string& directives = "") {
  const std::lock_guard lock(mock.mutex);
  simulated.target = rt::Target::Cuda;
  simulated.code = std::to_string(mock.functions.size()) + directives;
  for (std::size_t f = 0; f < simulated.functions.size(); ++f) {
    mock.functions[{simulated.code, simulated.functions[f]}] = simulated.entries[f];
  }
  simulated.entries.clear();
  for (const rt::Step& step : simulated.steps) {
    if (step.kind == rt::StepKind::Resident) mock.residentWords = step.words.size();
  }
  return simulated;
}

std::shared_ptr<rt::Kernel> compileForMock(const char* source) {
  const driver::Module module = moduleOf(source);
  const auto supply = [module](rt::Target target, const rt::DeviceInfo& device,
                               const rt::CallFacts& call) {
    const bool onGpu = target == rt::Target::Cuda;
    rt::Variant variant = driver::variantFor(module.compilation(), 0,
                                             onGpu ? rt::Target::CudaSim : target, device, call);
    return onGpu ? forMock(std::move(variant)) : variant;
  };
  return std::make_shared<rt::Kernel>(rt::Descriptor{module.signature(0), {}}, supply);
}

class DriverRules : public testing::Environment {
  void TearDown() override { EXPECT_EQ(mock.violations, std::vector<std::string>{}); }
};
const auto* const rules = testing::AddGlobalTestEnvironment(new DriverRules());

INSTANTIATE_TEST_SUITE_P(Mock, OnDevice,
                         testing::Values(TestDevice{Device::cuda(), compileForMock}));

constexpr Device kGpu = Device::cuda(0);
constexpr Device kOtherGpu = Device::cuda(1);

/// Its partial sums need a temporary, and its index a check.
constexpr const char* kGatherSum =
    "(float32 total = 0) << [m] << (float32[n] x, int32[m] at): total += x(at(i0));";

template <class Action>
MockCuda::Work capture(MockCuda::Stream* stream, Action action) {
  stream->capturing = true;
  ++stream->captures;
  action();
  stream->capturing = false;
  return std::exchange(stream->captured, {});
}

void replay(const MockCuda::Work& graph) {
  for (const auto& work : graph) work();
}

TEST(Gpu, ACallThatCannotFailIsOnlyQueuedOnItsStream) {
  const auto kernel = compileForMock(kCopy);
  const auto x = counting({2, 2}, kGpu);
  const auto y = x.to(Device::cpu()).transposed().to(kGpu);
  MockCuda::Stream* stream = mock.newStream();
  const int waits = mock.waits;
  run(*kernel, {.stream = stream}, x, y);
  EXPECT_EQ(mock.waits, waits);
  EXPECT_EQ(y.to_vector(), (Ints{0, 2, 1, 3}));
  rt::orderStreams(kGpu, stream, nullptr);
  EXPECT_EQ(y.to_vector(), (Ints{0, 1, 2, 3}));
}

constexpr const char* kHalving = "(int32[n] y) << [] << (int32[n] y): while (max(y) > 1) y /= 2;";
constexpr int kEnoughForManyBlocks = 6000;

TEST(Gpu, AResidentGridShrinksUntilTheGpuTakesIt) {
  const auto kernel = compileForMock(kHalving);
  for (const unsigned blocks : {0, 3, 4}) {
    mock.residentBlocks = blocks;
    const auto y = to_device(Ints(kEnoughForManyBlocks, 9), kGpu);
    run(*kernel, {}, y);
    EXPECT_EQ(y.to_vector(), Ints(kEnoughForManyBlocks, 1));
  }
}

TEST(Gpu, ALoopOnDataIsOneLaunchAndCanBeCaptured) {
  const auto kernel = compileForMock(kHalving);
  const auto y = to_device(Ints(kEnoughForManyBlocks, 9), kGpu);
  MockCuda::Stream* stream = mock.newStream();
  const int launches = mock.launches;
  const MockCuda::Work graph = capture(stream, [&] { run(*kernel, {.stream = stream}, y); });
  // The other is the simulator's, which spoils the temporaries.
  EXPECT_EQ(mock.launches - launches, 2);
  replay(graph);
  EXPECT_EQ(y.to_vector(), Ints(kEnoughForManyBlocks, 1));
}

TEST(Gpu, ARepeatedCallAllocatesNothing) {
  const auto kernel = compileForMock(kGatherSum);
  const auto x = counting<float>({4}, kGpu);
  const auto at = Array<int, 1>::zeros({50'000}, kGpu);
  const auto total = Array<float, 0>::zeros({}, kGpu);
  const rt::Argument arguments[] = {arg(x), arg(at), arg(total)};
  for (const bool deferred : {false, true}) {
    kernel->call({.arguments = arguments, .deferred = deferred});
    synchronize();
    mock.dropsLaunches = true;
    const std::pair before(heapAllocations, mock.allocations);
    for (int round = 0; round < 1000; ++round)
      kernel->call({.arguments = arguments, .deferred = deferred});
    EXPECT_EQ(std::pair(heapAllocations, mock.allocations), before);
    mock.dropsLaunches = false;
  }
}

TEST(Gpu, AKernelRunsWhereItsArraysAreAndLeavesTheCurrentGpuAlone) {
  const auto kernel = compileForMock(kCopy);
  Outputs outputs;
  for (const Device device : {kGpu, kOtherGpu}) {
    run(*kernel, {.caller = &outputs}, counting({1, 2}, device));
    EXPECT_EQ(mock.lastLaunchDevice, device.index());
    EXPECT_EQ(rt::gpuOf(outputs.buffers[1].data()), device);
    EXPECT_EQ(outputs.values(), (Ints{0, 1}));
    EXPECT_EQ(rt::currentGpu(), kGpu);
  }
}

TEST(Gpu, ArraysOnTwoDevicesNeedTheDeviceNamed) {
  const auto kernel = compileForMock(kCopy);
  const auto x = counting({2, 3}, kGpu);
  const auto y = Array<int, 2>::zeros({3, 2}, kOtherGpu);
  EXPECT_ERROR(ArgumentError, run(*kernel, {}, x, y.transposed()),
               "`x` is on cuda:0 but `y` is on cuda:1");
  EXPECT_ERROR(ArgumentError, run(*kernel, {}, counting({3, 2}), y),
               "`x` is on cpu but `y` is on cuda:1");
  run(*kernel, {.target = rt::Target::Cuda, .gpu = 0}, x, y.transposed());
  EXPECT_EQ(y.to_vector(), (Ints{0, 3, 1, 4, 2, 5}));
  run(*kernel, {.target = rt::Target::Cpu}, x.slice(0, 1, -1, -1), y.transposed());
  EXPECT_EQ(y.to_vector(), (Ints{3, 0, 4, 1, 5, 2}));
  EXPECT_ERROR(DeviceError, x.to(Device::cuda(2)), "there is no cuda:2; this machine has 2 GPUs");
}

TEST(Gpu, AMisalignedArrayIsRefusedBeforeLaunch) {
  const auto bytes = Array<std::uint8_t, 1>::zeros({16}, kGpu);
  const View<int, 1> x(reinterpret_cast<int*>(bytes.data() + 2), {2}, kGpu);
  EXPECT_ERROR(ArgumentError, run(*compileForMock(kSum), {}, x), "`x` is misaligned");
}

TEST(Gpu, AScalarThatNoSizeReadsStaysOnTheDevice) {
  const auto kernel = compileForMock("(float32[2] y) << [2] << (float32 value): y(i0) = value;");
  const auto values = counting<float>({4}, kGpu);
  const auto y = Array<float, 1>::zeros({2}, kGpu);
  const int waits = mock.waits;
  run(*kernel, {}, values[3], y);
  EXPECT_EQ(mock.waits, waits);
  EXPECT_EQ(y.to_vector(), (std::vector<float>{3, 3}));
}

TEST(Gpu, AFirstCallCanBeCapturedAndItsFailuresSurviveReplay) {
  const auto x = counting<float>({4}, kOtherGpu);
  const auto at = to_device(Ints(50'000, 2), kOtherGpu);
  const auto total = Array<float, 0>::zeros({}, kOtherGpu);
  synchronize();
  MockCuda::Stream* stream = mock.newStream();
  const auto graph =
      capture(stream, [&] { run(*compileForMock(kGatherSum), {.stream = stream}, x, at, total); });
  EXPECT_EQ(total.item(), 0);
  for (const int index : {2, 9, 9, 2}) {
    copy(at.slice(0, 7, 8), to_device(Ints{index}, Device::cpu()));
    replay(graph);
    if (index == 9) {
      EXPECT_ERROR(BoundsError, synchronize(), "index 9 is out of range");
    } else {
      synchronize();
      EXPECT_EQ(total.item(), 100'000);
    }
  }
}

TEST(Gpu, TheCallerServesTemporariesUnderCapture) {
  struct Lender : Outputs {
    void* allocateTemporary(std::size_t bytes, Device device) override {
      return (lent = rt::Buffer(device, bytes)).data();
    }
    rt::Buffer lent;
  } lender;
  const auto kernel =
      compileForMock("(int32[4] y, int32[4] t @scratch) << [4] << (): t(i0) = 3; y(i0) = t(i0);");
  const auto y = Array<int, 1>::zeros({4}, kGpu);
  run(*kernel, {.caller = &lender}, y);
  synchronize();
  EXPECT_EQ(lender.lent.data(), nullptr);
  MockCuda::Stream* stream = mock.newStream();
  replay(capture(stream, [&] { run(*kernel, {.stream = stream, .caller = &lender}, y); }));
  EXPECT_EQ((View<int, 0>(static_cast<int*>(lender.lent.data()), {}, kGpu).item()), 3);
}

TEST(Gpu, HostArraysAreRefusedUnderCapture) {
  const auto kernel = compileForMock(kCopy);
  MockCuda::Stream* stream = mock.newStream();
  capture(stream, [&] {
    EXPECT_ERROR(DeviceError,
                 run(*kernel, {.target = rt::Target::Cuda, .stream = stream}, counting({1, 1}),
                     counting({1, 1})),
                 "while the stream captures a graph");
  });
}

TEST(Gpu, DriverFaultsAreReportedAndLeakNothing) {
  const auto kernel = compileForMock(kTake);
  const auto call = [&] {
    Outputs outputs;
    run(*kernel, {.target = rt::Target::Cuda, .caller = &outputs}, counting({3}), counting({2}));
    EXPECT_EQ(outputs.values(), (Ints{0, 1}));
  };
  mock.failNext["cuModuleLoadDataEx"] = rt::cuda::kPtxTooNew;
  EXPECT_ERROR(DeviceError, call(), "update the NVIDIA driver");
  call();
  synchronize();
  const std::size_t live = mock.live.size();
  for (int round = 0; round < 40; ++round) {
    mock.failNext["cuLaunchKernel"] = 701;
    EXPECT_ERROR(DeviceError, call(), "cannot launch the kernel: mock failure (CUDA_ERROR_MOCK)");
  }
  EXPECT_ERROR(DeviceError, (Array<int, 1>::zeros({1 << 30}, kGpu)),
               "cannot allocate 4294967296 bytes on cuda:0: out of memory");
  call();
  synchronize();
  EXPECT_EQ(mock.live.size(), live);
}

/// Runs an object that has a variant for each target, and gives the position of the one that ran.
int variantChosenAmong(const std::vector<std::string>& targets) {
  rt::Descriptor descriptor;
  for (const std::string& target : targets) {
    const driver::Module module = moduleOf(
        ("(int32 y) << [] << (): y = " + std::to_string(descriptor.variants.size()) + ";").c_str());
    const auto supply = [&](rt::Target, const rt::DeviceInfo& device, const rt::CallFacts& call) {
      const rt::Variant variant =
          driver::variantFor(module.compilation(), 0, rt::Target::CudaSim, device, call);
      descriptor.variants.push_back(forMock(variant, "\n.target " + target + "\n"));
      return descriptor.variants.back();
    };
    descriptor.signature = module.signature(0);
    run(rt::Kernel({module.signature(0), {}}, supply), {}, Array<int, 0>::zeros({}, kGpu));
  }
  const auto y = Array<int, 0>::zeros({}, kGpu);
  run(rt::Kernel(descriptor, nullptr), {}, y);
  return y.item();
}

TEST(Gpu, AnObjectRunsTheFirstCodeThatTheGpuCanRun) {
  EXPECT_EQ(variantChosenAmong({"sm_100", "sm_90a", "sm_75"}), 1);
  EXPECT_EQ(variantChosenAmong({"sm_100", "sm_80a", "sm_80", "sm_75"}), 2);
  EXPECT_ERROR(DeviceError, variantChosenAmong({"sm_120", "sm_100"}),
               "sm_100, which is newer than Mock GPU; compile it with `--arch sm_90`");
  EXPECT_ERROR(DeviceError, variantChosenAmong({"sm_80a"}), "sm_80a alone");
}

TEST(Gpu, AGraphHoldsTheArraysThatWereMadeOrDroppedDuringItsCapture) {
  MockCuda::Stream* stream = mock.newStream();
  const auto x = counting({4}, kGpu);
  synchronize();
  const std::size_t live = mock.live.size();
  auto y = x.to(kGpu, stream);
  auto graph = capture(stream, [&] {
    for (int step = 0; step < 50; ++step) y = y.to(kGpu, stream);
  });
  EXPECT_EQ(mock.live.size(), live + 3);
  EXPECT_FALSE(mock.live.at(reinterpret_cast<const char*>(y.data())).isInGraph);
  x.to(kGpu, stream);
  synchronize();
  replay(graph);
  EXPECT_EQ(y.to_vector(stream), (Ints{0, 1, 2, 3}));
  y = {};
  synchronize();
  EXPECT_EQ(mock.live.size(), live + 3);
  graph.clear();
  synchronize();
  synchronize();
  EXPECT_EQ(mock.live.size(), live);
}

TEST(Gpu, OtherThreadsReachAPerThreadStreamThroughTheLegacyOne) {
  auto* const perThread = reinterpret_cast<Stream>(2);
  const rt::Buffer buffer(kGpu, 4, perThread, rt::Buffer::Kind::Array);
  EXPECT_EQ(buffer.stream(), perThread);
  std::thread([&] { EXPECT_EQ(buffer.stream(), nullptr); }).join();
}

TEST(Gpu, AnyDriverCallMayFailWithoutALeakOrAWrongValue) {
#define SYMBOL(member, symbol, parameters) #symbol,
  const auto x = counting<float>({8});
  const auto at = to_device(Ints(20'000, 1), Device::cpu());
  const auto call = [&](const rt::Kernel& kernel) {
    Outputs outputs;
    run(kernel, {.target = rt::Target::Cuda, .caller = &outputs}, x.slice(0, 0, 8, 2), at);
    EXPECT_EQ(outputs.values<float>(), std::vector<float>{40'000});
  };
  const auto kernel = compileForMock(kGatherSum);
  call(*kernel);
  int refused = 0;
  for (const std::string symbol : {NDK_CUDA_FUNCTIONS(SYMBOL)}) {
    if (symbol == "cuMemFreeAsync") continue;  // Then the leak is the driver's.
    SCOPED_TRACE(symbol);
    synchronize();
    const std::size_t live = mock.live.size();
    mock.failNext[symbol] = 999;
    const std::string message = messageOf<DeviceError>([&] { call(*kernel); });
    const bool wasCalled = mock.failNext.erase(symbol) == 0;
    if (!wasCalled) continue;
    refused += message.starts_with("cannot ") && message.ends_with("(CUDA_ERROR_MOCK)");
    call(*kernel);
    synchronize();
    EXPECT_EQ(mock.live.size(), live);
  }
  EXPECT_GE(refused, 5);
}

/// Makes, calls and drops kernels that all have different code, but are compiled once.
void churnKernels(std::size_t count, Stream stream = nullptr) {
  static const driver::Module module = moduleOf("(int32 y) << [] << (): y = 1;");
  static std::optional<rt::Variant> compiled;
  const auto supply = [](rt::Target, const rt::DeviceInfo& device, const rt::CallFacts& call) {
    if (!compiled)
      compiled = driver::variantFor(module.compilation(), 0, rt::Target::CudaSim, device, call);
    return forMock(*compiled);
  };
  static const auto y = Array<int, 0>::zeros({}, kGpu);
  for (std::size_t k = 0; k < count; ++k)
    run(rt::Kernel({module.signature(0), {}}, supply), {.stream = stream}, y);
}

TEST(Gpu, TheCodeOfDroppedKernelsIsUnloadedUnlessAGraphHasIt) {
  constexpr int kMostUnused = rt::cuda::Modules::kMostUnused;
  const auto x = counting({1, 2}, kGpu);
  const auto inGraph = Array<int, 2>::zeros({1, 2}, kGpu);
  const auto direct = Array<int, 2>::zeros({1, 2}, kGpu);
  const auto held = compileForMock(kCopy);
  run(*held, {}, x, x);
  MockCuda::Stream* stream = mock.newStream();
  const auto graph =
      capture(stream, [&] { run(*compileForMock(kCopy), {.stream = stream}, x, inGraph); });
  const int before = mock.modules;
  churnKernels(4 * kMostUnused);
  EXPECT_LE(mock.modules, before + kMostUnused);

  // Unloading would spoil a capture, so it is put off even when it is due.
  for (int last = -1; std::exchange(last, mock.modules) < mock.modules;) churnKernels(1);
  churnKernels(kMostUnused - 1);
  const int waits = mock.waits;
  capture(stream, [&] { churnKernels(1, stream); });
  EXPECT_EQ(mock.waits, waits);

  replay(graph);
  run(*held, {}, x, direct);
  EXPECT_EQ(inGraph.to_vector(), (Ints{0, 1}));
  EXPECT_EQ(direct.to_vector(), (Ints{0, 1}));
}

TEST(Gpu, DescribesItselfAndTimesByEvents) {
  EXPECT_EQ(rt::infoOf(kGpu).name, "Mock GPU");
  EXPECT_EQ(rt::infoOf(kGpu).architecture, 90);
  EXPECT_EQ(rt::timeOnDevice(kGpu, nullptr, [] {}), 0.25);
}

/// The driver starts once in a process, so each of these gets a new one.
class FreshDriver : public testing::Test {
  void SetUp() override { GTEST_FLAG_SET(death_test_style, "threadsafe"); }
};

[[noreturn]] void reportFirstUse() {
  std::fputs(messageOf<DeviceError>([] { counting({1}, kGpu); }).c_str(), stderr);
  _exit(Device::best() == Device::cpu() ? 0 : 1);
}

TEST_F(FreshDriver, SaysWhyThereIsNoGpu) {
  const std::pair<int, const char*> reasons[] = {{rt::cuda::kStubLibrary, "a toolkit's stub"},
                                                 {rt::cuda::kNoDevice, "sees no device"},
                                                 {rt::cuda::kDriverMismatch, "kernel module"},
                                                 {rt::cuda::kNotInitialised, "`spawn`"}};
  for (const auto& [status, reason] : reasons) {
    EXPECT_EXIT((mock.failNext["cuInit"] = status, reportFirstUse()), testing::ExitedWithCode(0),
                reason);
  }
  EXPECT_EXIT((mock.version = 11040, reportFirstUse()), testing::ExitedWithCode(0),
              "supports CUDA 11.4, and 12.0 is needed");
}

TEST_F(FreshDriver, PassesOverGpusThatAreTooOld) {
  mock.architectures[0] = 61;
  EXPECT_EXIT(_exit(Device::best().index()), testing::ExitedWithCode(1), "");
  mock.architectures[1] = 52;
  EXPECT_EXIT(reportFirstUse(), testing::ExitedWithCode(0),
              "an sm_61, and sm_70 or later is needed");
  std::ranges::fill(mock.architectures, 90);
}

TEST_F(FreshDriver, StartsAnewAfterAReset) {
  const auto callAroundReset = [] {
    const auto kernel = compileForMock(kTake);
    int total = 0;
    for (const int value : {3, 4}) {
      const auto y = to_device(Ints{0}, kGpu);
      run(*kernel, {.deferred = true}, to_device(Ints{value}, kGpu), to_device(Ints{0}, kGpu), y);
      total += y.to_vector()[0];
      mock.reset();
      synchronize();
    }
    std::exit(mock.violations.empty() ? total : 0);
  };
  EXPECT_EXIT(callAroundReset(), testing::ExitedWithCode(7), "^$");
}

TEST_F(FreshDriver, AdvisesSpawnInAForkedChild) {
  const auto forkAndUse = [] {
    std::optional inherited = counting({1}, kGpu);
    if (fork() == 0) {
      inherited.reset();
      synchronize();
      reportFirstUse();
    }
    int status = -1;
    wait(&status);
    _exit(status == 0 ? 0 : 1);
  };
  EXPECT_EXIT(forkAndUse(), testing::ExitedWithCode(0), "`spawn`");
}

TEST_F(FreshDriver, WorksWithoutMemoryPools) {
  const auto sumWithoutPools = [] {
    mock.hasPools = false;
    Outputs outputs;
    run(*compileForMock(kSum), {.target = rt::Target::Cuda, .caller = &outputs}, counting({5}));
    _exit(static_cast<int>(outputs.values<std::int64_t>()[0]));
  };
  EXPECT_EXIT(sumWithoutPools(), testing::ExitedWithCode(10), "");
}

TEST_F(FreshDriver, LosesNoMemoryWhenARecordCannotBeMade) {
  const auto failThrice = [] {
    const auto kernel = compileForMock(kTake);
    const auto x = to_device(Ints{0}, kGpu);
    const auto y = to_device(Ints{1}, kGpu);
    for (int round = 0; round < 3; ++round) {
      mock.failNext["cuMemHostAlloc"] = rt::cuda::kOutOfMemory;
      std::fputs(messageOf<DeviceError>([&] { run(*kernel, {}, x, x, y); }).c_str(), stderr);
    }
    run(*kernel, {}, x, x, y);
    _exit(static_cast<int>(mock.live.size()));
  };
  EXPECT_EXIT(failThrice(), testing::ExitedWithCode(3), "failed checks: out of memory");
}

TEST_F(FreshDriver, PrintsAnUnthrownFailureAtExit) {
  const auto failAndExit = [] {
    const auto x = to_device(Ints{4}, kGpu);
    run(*compileForMock(kTake), {.deferred = true}, x, x, to_device(Ints{0}, kGpu));
    std::exit(0);
  };
  EXPECT_EXIT(failAndExit(), testing::ExitedWithCode(0),
              "never reported:.*index 4 is out of range");
}

}  // namespace
}  // namespace ndk::test
