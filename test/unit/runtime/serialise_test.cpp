#include "runtime/descriptor/serialise.h"

#include "test/support/runtime/calls.h"

namespace ndk::rt {
namespace {

/// `(int32[n] y) << [n] << (int32 k)`, with something in every field. Its entry is `addSteps`.
Descriptor example() {
  Signature signature{"steps", "steps.ndk", "(int32[n] y) << [n] << (int32 k)"};
  signature.parameters = {
      {"k", Role::Input, DType::Int32},
      {"y", Role::Output, DType::Int32, -1, false, {{Dim::Kind::Exact, 0, "n"}}}};
  signature.results = {1};
  signature.dummies = {"n"};
  signature.sizes = {{SizeOp::Dummy, 0}, {SizeOp::Constant, 0}, {SizeOp::Constant, 1}};
  signature.axes = {{"i0", 1, 0, 2, "n"}};

  Variant variant;
  variant.sizes = {{SizeOp::Dummy, 0},
                   {SizeOp::Scalar, 0},
                   {SizeOp::Step, 0},
                   {SizeOp::Constant, -1},
                   {SizeOp::Lt, 3, 1}};
  variant.guards = {3};
  variant.sites = {{Site::Kind::Access, 2, 3, "  y(k) = 0;", "y", 1}};
  variant.checks = {{0, 4, {1}, {0}}};
  variant.overwritten = {kNoSize, kNoSize};
  variant.temporaries = {0};
  const Step launch{.when = 2,
                    .grid = {0, kNoSize, kNoSize},
                    .work = 0,
                    .words = {{Word::Kind::Array, 1}, {Word::Kind::Size, 2}}};
  variant.steps = {{.kind = StepKind::Repeat, .count = 1, .body = {launch}}};
  variant.functions = {"add_steps"};
  variant.code = std::string("\0code", 5);
  return {signature, {variant}};
}

void addSteps(const std::uint64_t* words, const std::int64_t*, std::int64_t begin, std::int64_t end,
              const rt::StopFlag&) {
  for (std::int64_t i = begin; i < end; ++i)
    reinterpret_cast<int*>(words[0])[i] += static_cast<int>(words[1]);
}

/// What version 1 made of `example()`. Objects like it exist, so these bytes never change.
constexpr std::string_view kVersion1 =
    "4e444b4401000000e1000000000000003e572b97748fafe30a73746570731273746570732e6e646b4028696e74"
    "33325b6e5d207929203c3c205b6e5d203c3c2028696e743332206b2904026b0006010000000279020601000200"
    "00026e00020202026e000002046930020004026e0602000000000000000002000002020a020000000400000014"
    "000000000100003806020002060200040616202079286b29203d20303b02790202000802020200040101020002"
    "0201000101010201000202000400000101020004000204040100000002126164645f73746570730a00636f6465";

std::string fromHex(std::string_view hex) {
  std::string bytes;
  for (std::size_t i = 0; i < hex.size(); i += 2) {
    bytes += static_cast<char>(std::stoi(std::string(hex.substr(i, 2)), nullptr, 16));
  }
  return bytes;
}

TEST(Stored, AVersion1DescriptorAlwaysLoadsAndRuns) {
  Descriptor descriptor = deserialiseDescriptor(fromHex(kVersion1));
  EXPECT_EQ(serialise(descriptor), serialise(example()));
  descriptor.variants[0].entries = {addSteps};
  const Kernel kernel(std::move(descriptor));
  test::Outputs outputs;
  const std::int64_t shape[] = {3};
  test::run(kernel, {.shape = shape, .caller = &outputs}, 5);
  EXPECT_EQ(outputs.values(), (std::vector{10, 10, 10}));
  EXPECT_ERROR(BoundsError, test::run(kernel, {.shape = shape}, -4),
               "steps.ndk:2:3: error: index -4");
  EXPECT_ERROR(ArgumentError, test::run(kernel, {.shape = shape, .target = Target::Interp}, 1),
               "not compiled for the target `interp`");
}

template <class Enum>
bool countFromZero(std::initializer_list<Enum> values) {
  int next = 0;
  for (const Enum value : values) {
    if (static_cast<int>(value) != next++) return false;
  }
  return true;
}

TEST(Stored, TheNumbersOfVersion1KeepTheirMeanings) {
  using enum SizeOp;
  using enum DType;
  using Kind = Word::Kind;
  // clang-format off
  EXPECT_TRUE(countFromZero({
      Constant, Dummy, Scalar, OnDevice, Extent, Stride, Misalignment, Generic, LeadingRank, Leading,
      SizeOp::Step, Processors, Add, Sub, Mul, Div, Rem, FloorDiv, Mod, Min, Max, Shl, Shr, And, Or,
      Xor, Eq, Ne, Lt, Le, Select, Wrap}));
  EXPECT_TRUE(countFromZero({
      Bool, Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64, Float16, BFloat16, Float32,
      Float64, Complex64, Complex128}));
  // clang-format on
  EXPECT_TRUE(countFromZero({Kind::Array, Kind::Temporary, Kind::Size, Kind::ScalarReal,
                             Kind::ScalarImag, Kind::Latch, Kind::Tag}));
  EXPECT_TRUE(countFromZero({Role::Input, Role::Output, Role::InPlace, Role::Scratch}));
  EXPECT_TRUE(countFromZero({Dim::Kind::Exact, Dim::Kind::Any, Dim::Kind::Broadcast}));
  EXPECT_TRUE(countFromZero({Target::Cuda, Target::Cpu}));
}

TEST(Stored, AVariantComesBackAsItWas) {
  const Descriptor descriptor = example();
  const std::string bytes = serialise(descriptor.variants[0]);
  EXPECT_EQ(serialise(deserialiseVariant(bytes, descriptor.signature)), bytes);
  EXPECT_EQ(storedAt((bytes + "more").data()).size(), bytes.size());
  EXPECT_THROW(deserialiseDescriptor(bytes), Error);
  EXPECT_ERROR(Error, deserialiseVariant(bytes, Signature{}), "out of range");
}

TEST(Stored, EveryCutAndEveryFlippedBitIsRefused) {
  const std::string bytes = serialise(example());
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    EXPECT_THROW(deserialiseDescriptor(bytes.substr(0, i)), Error);
    for (int bit = 0; bit < 8; ++bit) {
      std::string damaged = bytes;
      damaged[i] = static_cast<char>(damaged[i] ^ 1 << bit);
      EXPECT_THROW(deserialiseDescriptor(damaged), Error);
    }
  }
}

TEST(Stored, ANewerFormatIsRefusedAsSuch) {
  std::string bytes = serialise(example());
  bytes[4] = 99;
  EXPECT_ERROR(Error, deserialiseDescriptor(bytes),
               "compiled by a newer ndkc: its format is version 99");
}

TEST(Stored, IndicesOutOfRangeAreRefusedDespiteARightChecksum) {
  const std::function<void(Descriptor&)> faults[] = {
      [](Descriptor& d) { d.signature.parameters[1].dims[0].size = 9; },
      [](Descriptor& d) { d.signature.parameters[1].type = static_cast<DType>(40); },
      [](Descriptor& d) { d.variants[0].sizes[4].a = 4; },
      [](Descriptor& d) { d.variants[0].checks[0].site = 1; },
      [](Descriptor& d) { d.variants[0].steps[0].body[0].function = 1; },
      [](Descriptor& d) { d.variants[0].steps[0].body[0].words[0].index = 2; }};
  for (const auto& fault : faults) {
    Descriptor descriptor = example();
    fault(descriptor);
    EXPECT_ERROR(Error, deserialiseDescriptor(serialise(descriptor)), "damaged");
  }
}

}  // namespace
}  // namespace ndk::rt
