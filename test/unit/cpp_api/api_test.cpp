#include "forms.h"
#include "funky_product.h"
#include "generic.h"
#include "mesh_grid.h"
#include "ndk/compile.h"
#include "outer_product.h"
#include "test/support/runtime/calls.h"

namespace ndk::test {
namespace {

using Floats = std::vector<float>;
using Doubles = std::vector<double>;
using Ints = std::vector<int>;

// These run on the GPU where there is one.

TEST(Generated, AllocatesItsResultWhereTheInputsAre) {
  const Array<float, 1> x0 = to_device(Floats{1, 2, 3});
  const Array<float, 1> x1 = to_device(Floats{10, 20});
  const Array<float, 2> result = kernels::outer_product(x0, x1);
  EXPECT_EQ(result.device(), Device::best());
  EXPECT_EQ(result.to_vector(), (Floats{10, 20, 20, 40, 30, 60}));
}

TEST(Generated, WritesToPassedViewsAndTakesVectors) {
  Floats result(4);
  const View<float, 2> view(result.data(), {2, 2});
  kernels::outer_product(Floats{1, 2}, Floats{3, 4}, view.transposed(), {.device = Device::best()});
  EXPECT_EQ(result, (Floats{3, 6, 4, 8}));
  EXPECT_ERROR(ArgumentError, kernels::outer_product(Floats{1}, Floats{3, 4}, view),
               "dim 0 of `result` is 2, but `n` is 1");
}

template <class... Arguments>
constexpr bool kOuterTakes =
    requires(Arguments... arguments) { kernels::outer_product(arguments...); };
template <class Times>
constexpr bool kAdvanceTakes =
    requires(View<float, 1> v, Times times) { kernels::advance(v, 1, times); };

TEST(Generated, AWrongTypeOrRankDoesNotCompile) {
  using Vector = Array<float, 1>;
  EXPECT_TRUE((kOuterTakes<Vector, View<const float, 1>, View<float, 2>>));
  EXPECT_FALSE((kOuterTakes<Vector, Array<double, 1>>));
  EXPECT_FALSE((kOuterTakes<Vector, Array<float, 2>>));
  EXPECT_FALSE((kOuterTakes<Vector, Vector, View<const float, 2>>));
  EXPECT_TRUE(kAdvanceTakes<long>);
  EXPECT_FALSE(kAdvanceTakes<double>);
}

TEST(Generated, SeveralOutputsComeBackByName) {
  const auto ones = to_device(std::vector<std::uint32_t>(8 * 100 * 99, 1));
  const auto bar = ones.reshaped({8, 100, 99});
  const kernels::funky_product_result out = kernels::funky_product(bar.slice(0, 0, 3), bar, 1.1);
  EXPECT_EQ(out.count.item(), 9900U);
  for (const float value : out.result.to_vector()) ASSERT_NEAR(value, 13.2, 1e-5);
}

TEST(Generated, DummiesThatNoArrayBindsAreArguments) {
  EXPECT_EQ(kernels::mesh_grid(2, 3).to_vector(), (Ints{0, 0, 0, 1, 1, 1, 0, 1, 2, 0, 1, 2}));
  EXPECT_EQ(kernels::upsample(to_device(Floats{1, 2}), 3).to_vector(), (Floats{1, 1, 2}));
  EXPECT_ERROR(ArgumentError, kernels::mesh_grid(-2, 3), "cannot be negative");
}

TEST(Generated, TakesInPlaceArraysAndEveryKindOfScalar) {
  const auto v = to_device(Floats{1, 2});
  const auto [same, old] = kernels::advance(v, to_device(Floats{0.5})[0], 4);
  EXPECT_EQ(same.data(), v.data());
  EXPECT_EQ(v.to_vector(), (Floats{3, 4}));
  EXPECT_EQ(old.to_vector(), (Floats{1, 2}));
  EXPECT_ERROR(ArgumentError, kernels::advance(v, 1, 300),
               "`times` is uint8, which cannot hold 300");
  using Complex = std::complex<float>;
  EXPECT_EQ(kernels::rotate(to_device(std::vector<Complex>{{1, 2}}), Complex(0, 1))[0].item(),
            Complex(-2, 1));
}

TEST(Generated, KeywordsAndMacrosGainAnUnderscore) {
  const auto out = kernels::delete_(to_device(Ints{1, 2}), 3);
  EXPECT_EQ(out.new_.to_vector(), (Ints{3, 6}));
  EXPECT_EQ(out.options_.item(), 2);
}

TEST(Generated, LeadingDimsMayHaveAnyRank) {
  const auto x = counting<double>({3, 2}, Device::best());
  EXPECT_EQ(kernels::add(x[0], x[2]).to_vector(), (Doubles{4, 6}));
  EXPECT_EQ(kernels::fill(2.5, {3}).to_vector(), Doubles(3, 2.5));
  EXPECT_EQ(kernels::ends(x).last.to_vector(), (Doubles{1, 3, 5}));
  EXPECT_ERROR(ArgumentError, kernels::ends(x.transposed()),
               "this call has k=3, but it was compiled only for k=2");
  EXPECT_EQ(kernels::add(x, x[1]).to_vector(), (Doubles{2, 4, 4, 6, 6, 8}));
  EXPECT_EQ(kernels::add(x[0][1], x[1][1]).item(), 4);
  const auto deep = counting<double>({2, 3, 2, 3, 2, 3, 2}, Device::best());
  const Doubles sums = kernels::add(deep.transposed(), x[0]).to_vector();
  const Doubles terms = deep.transposed().to_vector();
  for (std::size_t i = 0; i < terms.size(); ++i)
    ASSERT_EQ(sums.at(i), terms[i] + static_cast<double>(i % 2));
}

TEST(Generated, FailuresAreThrownAtTheCallOrDeferred) {
  const auto x = to_device(Ints{5});
  EXPECT_ERROR(BoundsError, kernels::take(x, x),
               "forms.ndk:3:13: error: index 5 is out of range for `x`");
  kernels::take(x, x, {.deferred = true});
  EXPECT_THROW(synchronize(), BoundsError);
}

DLTensor tensorOf(Ints& values, std::int64_t& length) {
  length = std::ssize(values);
  return {values.data(), {kDLCPU, 0}, 1, {kDLInt, 32, 1}, &length, nullptr, 0};
}

TEST(CInterface, ReturnsAStatusAndKeepsTheMessage) {
  Ints x = {5, 6, 7};
  Ints at = {9, 2};
  Ints y = {0};
  std::int64_t lengths[3];
  const DLTensor xs = tensorOf(x, lengths[0]);
  DLTensor ats = tensorOf(at, lengths[1]);
  const DLTensor ys = tensorOf(y, lengths[2]);
  const ndk_options anywhere = {"auto", nullptr, false};
  EXPECT_EQ(kernels_take(&xs, &ats, &ys, &anywhere), NDK_ARGUMENT_ERROR);
  EXPECT_STREQ(ndk_last_error(), "take: dim 0 of `y` is 1, but `m` is 2, from dim 0 of `at`");
  lengths[1] = 1;
  EXPECT_EQ(kernels_take(&xs, &ats, &ys, &anywhere), NDK_BOUNDS_ERROR);
  ats.byte_offset = sizeof(int);
  EXPECT_EQ(kernels_take(&xs, &ats, &ys, &anywhere), NDK_OK);
  EXPECT_EQ(y, Ints{7});
  EXPECT_EQ(kernels_take(&xs, nullptr, &ys, nullptr), NDK_ARGUMENT_ERROR);
  EXPECT_EQ(kernels_take(&xs, &ats, nullptr, nullptr), NDK_ARGUMENT_ERROR);
  const ndk_options nowhere = {"cuda:99", nullptr, false};
  EXPECT_EQ(kernels_take(&xs, &ats, &ys, &nowhere), NDK_DEVICE_ERROR);
  ats.dtype.lanes = 4;
  EXPECT_EQ(kernels_take(&xs, &ats, &ys, nullptr), NDK_ARGUMENT_ERROR);
  EXPECT_EQ(ndk_synchronize(), NDK_OK);
}

TEST(Views, RefuseWhatIsOutOfRange) {
  const auto a = counting({2, 3});
  EXPECT_EQ(a.transposed()(2, 1), 5);
  EXPECT_EQ(a.slice(1, 3, 3).size(), 0);
  EXPECT_THROW(a(2, 0), BoundsError);
  EXPECT_THROW(a[-1], BoundsError);
  EXPECT_THROW(a.slice(1, 0, 4), BoundsError);
  EXPECT_THROW(a.slice(2, 0, 1), ArgumentError);
  EXPECT_THROW(a.slice(0, 0, 1, 0), ArgumentError);
  EXPECT_THROW(a.transposed({1, 1}), ArgumentError);
  EXPECT_THROW(a.reshaped({5}), ArgumentError);
  EXPECT_THROW(a.transposed().reshaped({6}), ArgumentError);
  EXPECT_THROW(copy(a, a.transposed()), ArgumentError);
  EXPECT_THROW((Array<int, 2>::zeros({1L << 32, 1L << 32})), ArgumentError);
  EXPECT_ERROR(DeviceError, (Array<int, 1>::zeros({1L << 58})), "out of memory");
}

TEST(Views, CopiesMayOverlap) {
  const auto a = counting({5}, Device::best());
  copy(a, a.slice(0, 4, -1, -1));
  EXPECT_EQ(a.to_vector(), (Ints{4, 3, 2, 1, 0}));
  EXPECT_EQ(to_device(std::vector<bool>{true, false}).to_vector(),
            (std::vector<bool>{true, false}));
}

TEST(Compile, MakesKernelsAtRunTime) {
  const Kernel ramp =
      compile("<T>(T[n] y, int32 count = 0) << [n] << (T step): y(i0) = i0 * step; count++;");
  const Results results = ramp(0.5, named("n", 3), named("T", DType::Float64));
  EXPECT_EQ((results.get<double, 1>("y").to_vector()), (Doubles{0, 0.5, 1}));
  EXPECT_ERROR(ArgumentError, (results.get<float, 1>("y")),
               "a float64 array of rank 1, not a float32 one");
  const auto y = Array<int, 1>::zeros({2});
  const Array<int, 0> count = ramp(named("y", y), named("step", 7), Options{.deferred = true});
  EXPECT_EQ(count.item(), 2);
  EXPECT_EQ(y.to_vector(), (Ints{0, 7}));
  EXPECT_ERROR(ArgumentError, ramp(1, named("step", 1)), "`step` was given twice");
  EXPECT_ERROR(ArgumentError, ramp(1, named("m", 1)), "no parameter or size is named `m`");
  EXPECT_ERROR(CompileError, compile("(int32 y) << [] << (): y = x;"), ":1:28: error:");
  EXPECT_ERROR(ArgumentError, compile("kernel a (int32 y) << [] << (): y = 1;", "b"),
               "the source has a");
}

}  // namespace
}  // namespace ndk::test
