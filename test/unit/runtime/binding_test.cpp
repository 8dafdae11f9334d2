#include "runtime/bind/binding.h"

#include <list>

#include "test/support/runtime/calls.h"

namespace ndk::test {
namespace {

using Sizes = std::vector<std::int64_t>;

/// Binds arrays that have a layout but no elements.
class BindingTest : public testing::Test {
 protected:
  rt::Argument array(Sizes shape, Sizes strides = {}, DType type = DType::Float32) {
    const Sizes& kept = layouts_.emplace_back(std::move(shape));
    return rt::Argument::of(rt::ArrayRef{
        memory_, type, false, false, static_cast<int>(kept.size()), Device(), kept.data(),
        strides.empty() ? nullptr : layouts_.emplace_back(strides).data()});
  }

  void use(const std::string& source) { signature = moduleOf(source).signature(0); }

  const rt::Binding& bind(const std::vector<rt::Argument>& arguments, rt::Call call = {}) {
    call.arguments = arguments;
    rt::bind(signature, call, rt::place(signature, call), binding_);
    return binding_;
  }

  std::string refusal(const std::vector<rt::Argument>& arguments, rt::Call call = {}) {
    return messageOf<ArgumentError>([&] { bind(arguments, call); });
  }

  rt::Call withShape(Sizes shape) { return {.shape = layouts_.emplace_back(std::move(shape))}; }
  rt::Call withDummies(std::vector<std::optional<std::int64_t>> values) {
    dummies_ = std::move(values);
    return {.dummies = dummies_};
  }

  Sizes shapeOf(int p) const {
    return {binding_.values[p].shape().begin(), binding_.values[p].shape().end()};
  }
  Sizes stridesOf(int p) const {
    return {binding_.values[p].strides.begin(),
            binding_.values[p].strides.begin() + binding_.values[p].rank};
  }

  rt::Signature signature;

 private:
  alignas(16) char memory_[16] = {};
  std::list<Sizes> layouts_;
  std::vector<std::optional<std::int64_t>> dummies_;
  rt::Binding binding_;
};

#define EXPECT_HAS(text, part) EXPECT_PRED_FORMAT2(testing::IsSubstring, part, text)

TEST_F(BindingTest, DisagreementNamesBothSourcesAndValues) {
  use("(float32[n] y) << [n] << (float32[n] a, float32[n] b): y(i0) = a(i0) + b(i0);");
  EXPECT_EQ(refusal({array({3}), array({4})}),
            "k: dim 0 of `b` is 4, but `n` is 3, from dim 0 of `a`");
  EXPECT_HAS(refusal({array({3}), array({3}), array({5})}), "dim 0 of `y` is 5, but `n` is 3");
  EXPECT_EQ(refusal({array({3}), array({3})}, withDummies({7})),
            "k: n=7 was given, but `n` is 3, from dim 0 of `a`");
  EXPECT_HAS(
      refusal({array({3}), array({3})}, withShape({9})),
      "entry 0 of the given shape is 9, but the extent of the axis `n` is 3, from dim 0 of `a`");
}

TEST_F(BindingTest, TypeRankAndPresenceAreChecked) {
  use("(float32[n] y, float32[n] t @scratch) << [n] << (float32[2,n] a): y(i0) = a(0,i0) + t(i0);");
  EXPECT_EQ(refusal({array({2, 3}, {}, DType::Float64)}), "k: `a` must be float32, but is float64");
  EXPECT_EQ(refusal({array({3})}),
            "k: `a` must have rank 2 (float32[2,n]), but has rank 1, with shape (3,)");
  EXPECT_EQ(refusal({array({5, 3})}), "k: dim 0 of `a` is 5, but the signature says 2");
  EXPECT_HAS(refusal({}), "the input `a` (float32[2,n]) is missing");
  EXPECT_HAS(refusal({arg(2.5)}), "`a` must be an array (float32[2,n]), but is the number 2.5");
  EXPECT_HAS(refusal({array({2, 3}), {}, array({3})}), "`t` is @scratch");
  EXPECT_HAS(refusal({array({2, -3})}), "no size can be negative");
  EXPECT_HAS(refusal({array(Sizes(17, 1))}), "the limit is 16");
}

TEST_F(BindingTest, LinearDimsBindInAnyOrder) {
  use("(float32[n-k+1] y) << [n-k+1] << (float32[n*k] a, float32[2*n+1] b): y(i0) = 0;");
  bind({array({12}), array({9})});
  EXPECT_EQ(shapeOf(2), Sizes{2});
  EXPECT_HAS(refusal({array({12}), array({8})}),
             "it must be `2*n+1`, and that would make `n` a fraction");
  EXPECT_HAS(
      refusal({array({12}), array({5})}),
      "dim 0 of `y` would be negative: `n-k+1` is -3 (`n` is 2, from dim 0 of `b`; `k` is 6");
  EXPECT_HAS(refusal({array({0}), array({1})}), "nothing binds the size `k`");
}

TEST_F(BindingTest, DimWithDivisionIsCheckedButBindsNothing) {
  use("(float32[n] y) << [n] << (float32[(n+1)/2] a): y(i0) = a(i0/2);");
  EXPECT_EQ(refusal({array({3})}),
            "k: nothing binds the size `n`; give it by name, as n=SIZE, or give the shape of the "
            "axes, or pass the output `y`");
  EXPECT_EQ(bind({array({3})}, withDummies({5})).dummies, Sizes{5});
  EXPECT_HAS(refusal({array({3})}, withDummies({7})),
             "`(n+1)/2` is 4 (`n` is 7, from the value given by name)");
}

TEST_F(BindingTest, ShapeGivesTheExtentsOfRanges) {
  use("(float32[n] y) << [i in 1:n-1] << (): y(i) = 1;");
  EXPECT_EQ(bind({}, withShape({4})).dummies, Sizes{6});
  EXPECT_HAS(refusal({}, withShape({4, 4})), "the kernel has 1 axis");
  EXPECT_HAS(refusal({}, withShape({-1})), "cannot be negative");
  EXPECT_HAS(refusal({}, withDummies({-1})), "cannot be negative");
}

TEST_F(BindingTest, ColonDimsBroadcastWithStrideZero) {
  use("(float32[n,m] o) << [n,m] << (float32[:,:] l, float32[:,:] r): o(i0,i1) = l(i0,i1) + "
      "r(i0,i1);");
  bind({array({1, 4}), array({3, 1})});
  EXPECT_EQ(shapeOf(0), (Sizes{1, 4}));
  EXPECT_EQ(stridesOf(0), (Sizes{0, 1}));
  EXPECT_EQ(stridesOf(1), (Sizes{1, 0}));
  EXPECT_EQ(bind({array({1, 1}), array({0, 1})}).dummies, (Sizes{0, 1}));
  EXPECT_EQ(bind({array({1, 1}), array({1, 1}), array({5, 6})}).dummies, (Sizes{5, 6}));
  EXPECT_HAS(refusal({array({2, 4}), array({3, 4})}),
             "dim 0 of `r` is 3, but it must be 1 or the extent of its axis, and `n` is 2, from "
             "dim 0 of `l`");
}

TEST_F(BindingTest, LeadingDimsBroadcastAsInNumPy) {
  use("(float32[...] o) << [...] << (float32[...,3] l, float32[...] r): o(...) = l(...,0) + "
      "r(...);");
  bind({array({5, 1, 3}), array({4})});
  EXPECT_EQ(shapeOf(2), (Sizes{5, 4}));
  EXPECT_EQ(stridesOf(0), (Sizes{3, 0, 1}));
  EXPECT_EQ(stridesOf(1), (Sizes{0, 1}));
  EXPECT_EQ(bind({array({3}), array({}), array({2, 2})}).leading, (Sizes{2, 2}));
  EXPECT_EQ(refusal({array({5, 3}), array({4})}),
            "k: the leading dims of `r`, (4,), do not broadcast with those of `l`, (5,)");
  EXPECT_HAS(refusal({array({5, 3}), array({5}), array({1})}),
             "do not broadcast to those of `o`, (1,)");
  EXPECT_HAS(refusal({array({3}), array({}), array({2})}, withShape({3})),
             "differ from those of `o`");
}

TEST_F(BindingTest, GenericsAgree) {
  use("<T>(T[n] y) << [n] << (T[n] a, T[n] b, T c): y(i0) = a(i0) + b(i0) * c;");
  const rt::Argument bytes = array({3}, {}, DType::UInt8);
  EXPECT_EQ(bind({bytes, bytes, arg(255)}).values[3].type, DType::UInt8);
  EXPECT_EQ(refusal({bytes, array({3}), arg(1)}), "k: `b` is float32, but `T` is uint8, from `a`");
  EXPECT_EQ(refusal({bytes, bytes, arg(300)}), "k: `c` is uint8, which cannot hold 300");
  EXPECT_HAS(refusal({bytes, bytes, arg(2.5)}), "cannot hold 2.5");
  use("<T>(T[3] y) << [3] << (): y(i0) = 1;");
  EXPECT_HAS(refusal({}), "no array gives the type `T`");
}

TEST_F(BindingTest, HugeSizesAreRefused) {
  use("(uint8[n,m] y) << [n,m] << (): y(i0,i1) = 1;");
  EXPECT_HAS(refusal({}, withShape({1L << 32, 1L << 32})), "`y` would be too large");
  use("(int64 count = 0) << [n,m] << (): count += 1;");
  EXPECT_HAS(refusal({}, withShape({1L << 31, 1L << 31})), "must be under 2^62");
  EXPECT_NO_THROW(bind({}, withShape({1L << 31, (1L << 31) - 1})));
  use("(int64 count = 0) << [n*n*n/n/n] << (): count += 1;");
  EXPECT_HAS(refusal({}, withDummies({1L << 30})), "too large for an int64");
}

TEST_F(BindingTest, AxisStepMustNotBeZero) {
  use("(int64 count = 0) << [i in 0:10:s] << (int32 s): count += 1;");
  EXPECT_HAS(refusal({arg(0)}), "must not be 0, but `s` is 0");
}

TEST_F(BindingTest, OutputsMustBeWritableAndDistinct) {
  use("(float32[n,m] y) << [n,m] << (): y(i0,i1) = 1;");
  rt::Argument frozen = array({2, 2});
  frozen.array.readOnly = true;
  EXPECT_EQ(refusal({frozen}), "k: the output `y` is read-only");
  EXPECT_HAS(refusal({array({2, 2}, {0, 1})}), "`y` overlaps itself");
  EXPECT_HAS(refusal({array({3, 3}, {2, 1})}), "`y` overlaps itself");
  EXPECT_NO_THROW(bind({array({2, 3}, {3, 2})}));
  EXPECT_NO_THROW(bind({array({1, 2}, {0, 1})}));
}

TEST_F(BindingTest, ImaginedArraysAreRowMajor) {
  use("<T>(T[n,m] y) << [n,m] << (T[:,n] x): y(i0,i1) = x(0,i0);");
  const rt::Binding binding = rt::imagine(signature, withDummies({3}), {8, DType::Int16}, 4);
  EXPECT_EQ(binding.fact({rt::SizeOp::Extent, 0, 0}), 8);
  EXPECT_EQ(binding.fact({rt::SizeOp::Stride, 0, 0}), 3);
  EXPECT_EQ(binding.values[1].type, DType::Int16);
  EXPECT_EQ(binding.fact({rt::SizeOp::Processors}), 4);
}

}  // namespace
}  // namespace ndk::test
