#include "compiler/product/tile_memory.h"

#include "compiler/plan/gpu/hardware.h"

namespace ndk::middle {

using namespace ir;

TileMemory::TileMemory(Workspace& work, Type sum, int words, bool isSwizzled)
    : work_(work),
      array_(work.addArray("tiles", sizeOf(sum) == 8 ? sum : Type::UInt32, Space::Shared,
                           {work.integer(words)})) {
  work.arrays.back().isDynamic =
      isSwizzled || words * sizeOf(sum) > work.request.target.sharedBytesPerBlock;
}

std::vector<Expr> TileMemory::load(Block& out, Expr word, int count, Type type) const {
  std::vector<Expr> values;
  for (int k = 0; k < count; ++k) {
    if (k * sizeOf(type) % kWidestAccessBytes == 0)
      out.push_back({.kind = StmtKind::Load, .indices = {word + k}, .array = array_});
    values.push_back(bitcast(
        out.back().results.emplace_back(work_.context.variable("word", work_[array_].type)), type));
  }
  return values;
}

void TileMemory::store(Block& out, Expr word, std::span<const Expr> values) const {
  const Type type = work_[array_].type;
  const int size = sizeOf(values[0].type()), perWord = sizeOf(type) / size;
  for (int k = 0; k < std::ssize(values); ++k) {
    if (k * size % kWidestAccessBytes == 0)
      out.push_back({.kind = StmtKind::Store, .indices = {word + k / perWord}, .array = array_});
    std::vector<Expr>& words = out.back().operands;
    const Expr bits =
        perWord == 1 ? bitcast(values[k], type)
                     : convert(bitcast(values[k], size == 1 ? Type::UInt8 : Type::UInt16), type);
    if (k % perWord == 0) {
      words.push_back(bits);
    } else {
      words.back() = words.back() |
                     binary(Op::Shl, bits,
                            work_.context.integer(std::int64_t{8} * size * (k % perWord), type));
    }
  }
}

Packet packetFor(const Dimension& thread, Expr turn, int perLine) {
  const std::int64_t threads = thread.extent.integer().value_or(1);
  if (perLine <= threads)
    return {thread.index / perLine + turn * (threads / perLine), thread.index % perLine};
  return {turn / (perLine / threads), thread.index + turn % (perLine / threads) * threads};
}

Position positionIn(Workspace& work, const Dimensions& dims, Expr tile, int length, Expr packet,
                    int width, Expr element) {
  const Expr inner = dims.back().extent, all = work.itemCount(dims);
  // Where each tile lies within one run of the last index, the others are the same all over it.
  if (work.isMultiple(inner, length))
    return {digitsOf(dims, tile, length, packet * width + element), work.context.boolean(true)};
  if (!work.isMultiple(inner, width))
    return positionIn(work, dims, tile, length, packet * width + element, 1, work.integer(0));
  const Expr number = tile * (length / width) + packet, packets = all / width;
  return {digitsOf(dims, clamped(number, packets), width, element), lt(number, packets)};
}

}  // namespace ndk::middle
