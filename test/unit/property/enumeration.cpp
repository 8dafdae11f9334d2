#include "test/unit/property/enumeration.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "compiler/ir/size_builder.h"
#include "compiler/support/invariant.h"

namespace ndk::test {
namespace {

std::int64_t product(std::span<const std::int64_t> extents) {
  return std::accumulate(extents.begin(), extents.end(), std::int64_t{1}, std::multiplies());
}

/// A value at which arithmetic in `type` or in a narrower one wraps.
std::int64_t extremeValue(Dice& dice, DType type) {
  const Wide edge = dice.among<Wide>({minOf(type), maxOf(type), maxOf(type) / 2 + 1, 256, 128,
                                      std::min(maxOf(type), Wide{1} << 32)});
  return static_cast<std::int64_t>(
      std::clamp(edge + dice.between(-2, 2), minOf(type), maxOf(type)));
}

std::vector<std::uint64_t> randomContents(Dice& dice, DType type, std::int64_t count,
                                          bool extreme) {
  std::vector<std::uint64_t> memory(count + 1);
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t value =
        extreme && dice.oneIn(4) ? extremeValue(dice, type) : dice.between(extreme ? -1 : 0, 3);
    std::memcpy(reinterpret_cast<char*>(memory.data()) + i * sizeOf(type), &value, sizeOf(type));
  }
  return memory;
}

}  // namespace

Wide Call::fact(const rt::SizeNode& leaf) const {
  switch (leaf.op) {
    case rt::SizeOp::Dummy: return dummies.at(leaf.a);
    case rt::SizeOp::Scalar: return scalars.at(leaf.a);
    case rt::SizeOp::Extent: return shapes.at(leaf.a).at(leaf.b);
    case rt::SizeOp::Stride: return product(std::span(shapes.at(leaf.a)).subspan(leaf.b + 1));
    default: throw InternalError("a generated kernel has no such size");
  }
}

Wide Call::evaluate(ir::Expr sizeExpr) const {
  invariant(ir::isSizeExpr(sizeExpr), "the host cannot evaluate a fact");
  rt::Sizes sizes;
  const rt::SizeId id = ir::SizeBuilder(sizes).add(sizeExpr);
  return rt::evaluate(sizes, id, *this);
}

std::string Call::describe(const ir::Kernel& kernel) const {
  std::string text;
  for (std::size_t i = 0; i < dummies.size(); ++i) {
    text += fmt::format("{}={} ", kernel.dummies[i], dummies[i]);
  }
  for (std::size_t i = 0; i < scalars.size(); ++i) {
    if (scalars[i] != 0) text += fmt::format("{}={} ", kernel.arrays[i].name, scalars[i]);
  }
  return text;
}

Enumerator::Enumerator(const ir::Kernel& kernel, const std::vector<int>& serialOrder)
    : kernel_(kernel) {
  safety::Facts facts;
  facts.serialOrder = serialOrder;
  interp::attachReference(kernel, facts, variant_, [this](const interp::Observation& seen) {
    events_.push_back({Point(seen.item.begin(), seen.item.end()), seen.kind, seen.array, seen.site,
                       Point(seen.index.begin(), seen.index.end()), seen.fails});
  });
}

std::optional<Call> Enumerator::run(Dice& dice, int limit, bool extreme) {
  Call call;
  const std::int64_t common = dice.between(1, limit);
  const bool areEqual = dice.oneIn(4);
  for (std::size_t i = 0; i < kernel_.dummies.size(); ++i) {
    call.dummies.push_back(areEqual ? common : dice.between(0, limit));
  }
  for (const ir::Array& array : kernel_.arrays) {
    const bool isScalar = array.shape.empty() && !array.isOutput;
    const std::int64_t reach = dice.oneIn(2) ? 1 : 2 * limit;
    call.scalars.push_back(!isScalar                  ? 0
                           : extreme && dice.oneIn(2) ? extremeValue(dice, array.type)
                                                      : dice.between(-reach, reach));
    Point& shape = call.shapes.emplace_back();
    for (const ir::Expr extent : array.shape) {
      shape.push_back(static_cast<std::int64_t>(call.evaluate(extent)));
      if (shape.back() < 0) return std::nullopt;
    }
  }
  execute(call, dice, extreme);
  call.events = std::exchange(events_, {});
  call.fails = std::ranges::any_of(call.events, &Event::fails);
  return call;
}

void Enumerator::execute(Call& call, Dice& dice, bool extreme) {
  std::vector<std::vector<std::uint64_t>> memory;
  for (std::size_t i = 0; i < kernel_.arrays.size(); ++i) {
    const ir::Array& array = kernel_.arrays[i];
    const bool isScalar = array.shape.empty() && !array.isOutput;
    memory.push_back(isScalar ? std::vector<std::uint64_t>()
                              : randomContents(dice, array.type, product(call.shapes[i]), extreme));
  }
  rt::Failure failure{};
  rt::Latch latch{0, 0, &failure};
  const auto valueOf = [&](const rt::Word& word) -> std::uint64_t {
    switch (word.kind) {
      case rt::Word::Kind::Array: return reinterpret_cast<std::uint64_t>(memory[word.index].data());
      case rt::Word::Kind::Size: return rt::evaluate(variant_.sizes, word.index, call);
      case rt::Word::Kind::ScalarReal: return call.scalars[word.index];
      case rt::Word::Kind::Latch: return reinterpret_cast<std::uint64_t>(&latch);
      case rt::Word::Kind::Tag: return 1;
      default: return 0;
    }
  };
  std::vector<std::uint64_t> words;
  for (const rt::Word& word : variant_.steps[0].words) words.push_back(valueOf(word));
  const std::int64_t grid[] = {1, 1, 1};
  variant_.entries[0](words.data(), grid, 0, 1, rt::StopFlag());
}

}  // namespace ndk::test
