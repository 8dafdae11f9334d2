#include <gtest/gtest.h>

#include <type_traits>

#include "runtime/cuda/driver.h"

#if __has_include(<cuda.h>)
#include <cuda.h>
#include <cudaTypedefs.h>

// The header no longer declares this version, though every driver has it.
extern "C" std::remove_pointer_t<PFN_cuStreamGetCaptureInfo_v11030> cuStreamGetCaptureInfo_v2;

namespace ndk::rt::cuda {
namespace {

/// Whether the two are passed alike, and so are what they point to where we give it a type.
template <class Ours, class Theirs>
constexpr bool isPassedAlike() {
  using Target = std::remove_pointer_t<Ours>;
  if constexpr (std::is_pointer_v<Ours> && !std::is_void_v<Target> && !std::is_function_v<Target>) {
    return isPassedAlike<Target, std::remove_pointer_t<Theirs>>();
  } else {
    return sizeof(Ours) == sizeof(Theirs) &&
           std::is_floating_point_v<Ours> == std::is_floating_point_v<Theirs>;
  }
}

template <class... Ours, class... Theirs>
constexpr bool areCalledAlike(int (*)(Ours...), CUresult (*)(Theirs...)) {
  return (isPassedAlike<Ours, Theirs>() && ...);
}

TEST(CudaHeader, AgreesWithOurDeclarations) {
#define CHECK_FUNCTION(member, symbol, parameters) \
  EXPECT_TRUE(areCalledAlike(decltype(Driver::member){}, decltype(&symbol){})) << #symbol;
  NDK_CUDA_FUNCTIONS(CHECK_FUNCTION)
#define CHECK_CONSTANT(ours, theirs, value) EXPECT_EQ(ours, static_cast<int>(theirs));
  NDK_CUDA_CONSTANTS(CHECK_CONSTANT)
  EXPECT_EQ(offsetof(PoolProperties, locationId), offsetof(CUmemPoolProps, location.id));
}

#define EXPANDED_NAME(symbol) #symbol

/// The header turns the name of an outdated symbol into that of its successor.
TEST(CudaHeader, HasReplacedNoSymbolOfOursButTheOneThatOldDriversNeed) {
#define CHECK_SYMBOL(member, symbol, parameters)           \
  if (std::string_view(#symbol) != "cuEventElapsedTime") { \
    EXPECT_STREQ(#symbol, EXPANDED_NAME(symbol));          \
  }
  NDK_CUDA_FUNCTIONS(CHECK_SYMBOL)
}

}  // namespace
}  // namespace ndk::rt::cuda

#else
TEST(CudaHeader, AgreesWithOurDeclarations) { GTEST_SKIP() << "cuda.h is not installed"; }
#endif
