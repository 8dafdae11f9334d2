#include "compiler/driver/module.h"

#include <pthread.h>

#include <numeric>
#include <thread>

#include "compiler/driver/large_stack.h"
#include "ndk/error.h"
#include "runtime/exec/kernel.h"
#include "test/unit/driver/scratch_folder.h"

namespace ndk::driver {
namespace {

constexpr const char* kDouble = "(int32[n] y) << [n] << (int32[n] x): y(i0) = 2 * x(i0);";

/// Calls a kernel from `int32[n]` to `int32[n]` on 1, 2, 3 and so on, and gives its last element.
int lastOf(const Module& module, std::int64_t size = 3, std::int64_t stride = 1) {
  std::vector<int> x(size * stride);
  std::vector<int> y(size);
  std::iota(x.begin(), x.end(), 1);
  const auto argument = [&](std::vector<int>& elements, const std::int64_t* strides) {
    return rt::Argument::of(rt::ArrayRef{.data = elements.data(),
                                         .type = DType::Int32,
                                         .rank = 1,
                                         .shape = &size,
                                         .strides = strides});
  };
  const rt::Argument arguments[] = {argument(x, &stride), argument(y, nullptr)};
  module.kernel(0)->call({.arguments = arguments});
  return y.back();
}

class CachedModules : public ScratchFolder {
 protected:
  void SetUp() override {
    ScratchFolder::SetUp();
    setenv("NDK_CACHE_DIR", folder.c_str(), 1);
  }
  void TearDown() override {
    setenv("NDK_CACHE_DIR", "", 1);
    unsetenv("NDK_TUNE");
    ScratchFolder::TearDown();
  }

  /// A second link to each entry shows whether it is replaced, as compiling again would do.
  void markEntries() const {
    for (const auto& entry : files()) create_hard_link(entry, entry.string() + ".mark");
  }
  bool nothingWasCompiled() const {
    for (const auto& entry : files()) {
      if (hard_link_count(entry) != 2) return false;
    }
    return !files().empty();
  }
};

TEST_F(CachedModules, AreNotCompiledAgain) {
  EXPECT_EQ(lastOf(Module("k.ndk", kDouble)), 6);
  markEntries();
  EXPECT_EQ(lastOf(Module("k.ndk", kDouble)), 6);
  EXPECT_TRUE(nothingWasCompiled());
}

TEST_F(CachedModules, GiveEachCallAVariantThatAdmitsIt) {
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(lastOf(Module("k.ndk", kDouble), 1000, 1), 2000);
    EXPECT_EQ(lastOf(Module("k.ndk", kDouble), 1000, 3), 2 * 2998);
  }
}

TEST_F(CachedModules, AreCompiledAgainWhenAFuncChanges) {
  const auto source = [](const std::string& factor) {
    return "func int32 f(int32 v) { return " + factor +
           " * v; } kernel k (int32[n] y) << [n] << (int32[n] x): y(i0) = f(x(i0));";
  };
  EXPECT_EQ(lastOf(Module("k.ndk", source("2"))), 6);
  EXPECT_EQ(lastOf(Module("k.ndk", source("5"))), 15);
}

TEST_F(CachedModules, AreCompiledAgainWhenAnOptionChanges) {
  lastOf(Module("k.ndk", kDouble));
  const std::size_t each = files().size();
  lastOf(Module("k.ndk", kDouble, {.axes = {false}}));
  EXPECT_EQ(files().size(), 2 * each);
  lastOf(Module("renamed.ndk", kDouble));
  EXPECT_EQ(files().size(), 3 * each);
  setenv("NDK_TUNE", "unused=1", 1);
  lastOf(Module("k.ndk", kDouble));
  EXPECT_EQ(files().size(), 4 * each);
}

TEST_F(CachedModules, SurviveDamagedEntries) {
  lastOf(Module("k.ndk", kDouble));
  for (const auto& entry : files()) resize_file(entry, file_size(entry) - 1);
  EXPECT_EQ(lastOf(Module("k.ndk", kDouble)), 6);
}

TEST_F(CachedModules, WarnAlikeColdAndWarm) {
  const char* source = "(int32[n] y) << [n] << (int32[n] x): y(x(i0)) = y(i0) + 1;";
  const Module cold("k.ndk", source);
  const std::vector<std::string> warnings = cold.takeWarnings();
  ASSERT_EQ(warnings.size(), 1);
  EXPECT_NE(warnings[0].find("[possible-race]"), std::string::npos);
  EXPECT_TRUE(cold.takeWarnings().empty());
  EXPECT_EQ(Module("k.ndk", source).takeWarnings(), warnings);
}

TEST_F(CachedModules, ServeThreadsThatShareThemOrOnlyTheCache) {
  const char* source = "<T>(T[n] y) << [n] << (T[n] x): y(i0) = 2 * x(i0);";
  const Module shared("k.ndk", source);
  std::vector<std::jthread> threads;
  for (int t = 0; t < 6; ++t) {
    threads.emplace_back([&, size = 2 + t % 3] {
      EXPECT_EQ(lastOf(shared, size), 2 * size);
      EXPECT_EQ(lastOf(Module("k.ndk", source), 200'000), 400'000);
      EXPECT_NE(shared.explain(0, rt::Target::Cuda, nullptr), "");
      EXPECT_TRUE(shared.takeWarnings().empty());
    });
  }
}

TEST(Modules, ReportTheErrorsOfEveryKernelAtOnce) {
  try {
    const Module module("k.ndk",
                        "kernel a (int32[n] y) << [n] << (): y(i0 + 1) = 1;\n"
                        "kernel b (int32[n] y) << [n] << (): y(i0 - 1) = 1;\n");
    FAIL();
  } catch (const CompileError& error) {
    const std::string text = error.what();
    EXPECT_NE(text.find("k.ndk:1:"), std::string::npos) << text;
    EXPECT_NE(text.find("k.ndk:2:"), std::string::npos) << text;
  }
}

TEST(Modules, RefuseMarkingsForAnotherNumberOfAxes) {
  EXPECT_THROW(Module("k.ndk", kDouble, {.axes = {true, false}}), ArgumentError);
}

TEST(Modules, CompileADeepSourceOnASmallStack) {
  const auto compile = [](void* result) -> void* {
    std::string source = "(int32[n] y) << [n] << (int32[n] x): y(i0) = x(i0)";
    for (int i = 0; i < 2000; ++i) source += " + 1";
    *static_cast<int*>(result) = lastOf(Module("k.ndk", source + ";", {.useDiskCache = false}));
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 512 << 10);
  pthread_t thread{};
  int result = 0;
  ASSERT_EQ(pthread_create(&thread, &attributes, compile, &result), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
  EXPECT_EQ(result, 2003);
}

TEST(LargeStack, PassesOnResultsAndExceptions) {
  EXPECT_EQ(onLargeStack([] { return onLargeStack([] { return 7; }); }), 7);
  EXPECT_THROW(runOnLargeStack([] { throw CompileError("no"); }), CompileError);
}

}  // namespace
}  // namespace ndk::driver
