#include "compiler/interp/matrix_unit.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "compiler/interp/elements.h"
#include "compiler/support/invariant.h"

namespace ndk::interp {
namespace {

using ir::StmtKind;
using ir::Type;

constexpr int kChunkBytes = 16;
constexpr int kRowsPerWarp = 16;
/// Stands for a whole warp, whose reads race with a write by any thread.
constexpr int kAnyThread = 2048;

/// Every value of a factor is exact in a `double`.
double valueOf(std::uint64_t bits, Type type) {
  constexpr std::uint64_t kBitsOfTf32 = 0xffffe000;
  if (type == Type::Float32) bits &= kBitsOfTf32;
  return std::bit_cast<double>(converted({fromLowBits(bits, type)}, type, Type::Float64).real);
}

/// Adds to the sums of each thread, which are its operands from `firstSum` on.
void addProducts(const Effect& effect, std::span<Thread> warp, std::size_t firstSum,
                 const std::vector<double>& rows, const std::vector<double>& columns) {
  const std::size_t depth = rows.size() / kRowsPerWarp;
  for (std::size_t lane = 0; lane < warp.size(); ++lane) {
    for (std::size_t k = 0; k < effect.results.size(); ++k) {
      const double* row = &rows[(lane / 4 + k % 4 / 2 * 8) * depth];
      const double* column = &columns[(k / 4 * 8 + lane % 4 * 2 + k % 2) * depth];
      double total = 0;
      for (std::size_t step = 0; step < depth; ++step) total += row[step] * column[step];
      const Value sum = effect.operands[firstSum + k];
      const Bits term = converted({std::bit_cast<std::uint64_t>(total)}, Type::Float64, sum.type);
      warp[lane].set(effect.results[k],
                     updated(ir::Combine::Add, sum.type, warp[lane].get(sum), term));
    }
  }
}

/// The matrix that the threads hold in their `count` operands from `first` on.
std::vector<double> gather(const Effect& effect, std::span<const Thread> warp, std::size_t first,
                           std::size_t count, Type type) {
  const std::size_t perWord = std::max(4 / sizeOf(type), 1), halves = count / 2;
  std::vector<double> matrix(warp.size() * count * perWord);
  for (std::size_t lane = 0; lane < warp.size(); ++lane) {
    for (std::size_t k = 0; k < count; ++k) {
      const std::size_t word = (lane / 4 + k % halves * 8) * 8 + lane % 4 + k / halves * 4;
      const std::uint64_t bits = warp[lane].get(effect.operands[first + k]).real;
      for (std::size_t part = 0; part < perWord; ++part)
        matrix[word * perWord + part] = valueOf(bits >> part * bitsOf(type), type);
    }
  }
  return matrix;
}

}  // namespace

void MatrixUnit::startBlock(std::size_t threads) {
  copies_.assign(threads, {});
  products_.assign(threads / 32, {});
}

void MatrixUnit::copy(const Effect& effect, const Thread& values, int thread, std::uint64_t to) {
  Copy copy{to, static_cast<int>(values.integer(effect.operands[2]))};
  if (values.integer(effect.operands[1]) != 0) {
    const std::uint64_t from = values.get(effect.operands[0]).real;
    std::copy_n(reach_(from, copy.bytes, StmtKind::Load, thread), copy.bytes,
                copy.contents.begin());
  }
  std::fill_n(reach_(to, copy.bytes, StmtKind::Store, thread), copy.bytes, std::byte{0xff});
  copies_[thread].open.push_back(copy);
}

void MatrixUnit::awaitCopies(std::size_t pending, int thread) {
  auto& [open, groups] = copies_[thread];
  groups.push_back(std::exchange(open, {}));
  for (; groups.size() > pending; groups.pop_front()) {
    for (const Copy& copy : groups.front())
      std::copy_n(copy.contents.begin(), copy.bytes,
                  reach_(copy.to, copy.bytes, StmtKind::Store, thread));
  }
}

void MatrixUnit::loadMatrix(const Effect& effect, std::span<Thread> warp,
                            std::span<const std::uint64_t> rows) {
  for (std::size_t matrix = 0; matrix < 4; ++matrix) {
    std::uint16_t halves[8][8];
    for (std::size_t row = 0; row < 8; ++row)
      std::memcpy(halves[row],
                  reach_(rows[matrix * 8 + row], kChunkBytes, StmtKind::Load, kAnyThread),
                  kChunkBytes);
    const auto at = [&](std::size_t row, std::size_t column) -> std::uint64_t {
      return effect.matrices.isTransposed[0] ? halves[column][row] : halves[row][column];
    };
    for (std::size_t lane = 0; lane < warp.size(); ++lane)
      warp[lane].set(effect.results[matrix],
                     {at(lane / 4, lane % 4 * 2) | at(lane / 4, lane % 4 * 2 + 1) << 16});
  }
}

std::vector<double> MatrixUnit::readTile(const Effect& effect, std::size_t side, std::uint64_t tile,
                                         int first, int count, Chunks& read) {
  invariant(tile % (std::uint64_t{8} * ir::kSwizzleBytes) == 0, "a swizzled tile is misaligned");
  const Type type = effect.matrices.types.at(side);
  const bool isTransposed = effect.matrices.isTransposed.at(side);
  const int depth = ir::kSwizzleBytes / sizeOf(type), perChunk = kChunkBytes / sizeOf(type);
  std::vector<double> matrix(static_cast<std::size_t>(count) * depth);
  for (int row = first; row < first + count; row += isTransposed ? perChunk : 1) {
    for (int step = 0; step < depth; step += isTransposed ? 1 : perChunk) {
      const int line = isTransposed ? row / depth * depth + step : row;
      const int chunk = (isTransposed ? row % depth : step) / perChunk ^ line % 8;
      read.push_back(tile + static_cast<unsigned>(line * ir::kSwizzleBytes + chunk * kChunkBytes));
      const std::byte* element = reach_(read.back(), kChunkBytes, StmtKind::Load, kAnyThread);
      for (int k = 0; k < perChunk; ++k, element += sizeOf(type)) {
        matrix[(row - first) * depth + step + k * (isTransposed ? depth : 1)] =
            valueOf(loadElement(element, type).real, type);
      }
    }
  }
  return matrix;
}

void MatrixUnit::multiply(const Effect& effect, std::span<Thread> warp, std::size_t number) {
  const auto [first, second] = effect.matrices.types;
  if (effect.kind == StmtKind::MultiplyMatrix)
    return addProducts(effect, warp, 6, gather(effect, warp, 0, 4, first),
                       gather(effect, warp, 4, 2, second));
  std::deque<Chunks>& products = products_[number];
  const auto operand = [&](std::size_t k) { return warp[0].get(effect.operands[k]).real; };
  if (effect.kind == StmtKind::StartProduct) {
    Chunks& read = products.emplace_back();
    const int ownRows = static_cast<int>(number % 4) * kRowsPerWarp;
    const int columns = 2 * static_cast<int>(effect.results.size());
    return addProducts(effect, warp, 2,
                       readTile(effect, 0, operand(0), ownRows, kRowsPerWarp, read),
                       readTile(effect, 1, operand(1), 0, columns, read));
  }
  for (; products.size() > operand(0); products.pop_front()) {
    for (const std::uint64_t chunk : products.front())
      reach_(chunk, kChunkBytes, StmtKind::Load, kAnyThread);
  }
  for (Thread& thread : warp) {
    for (std::size_t k = 0; k < effect.results.size(); ++k)
      thread.set(effect.results[k], thread.get(effect.operands[k + 1]));
  }
}

}  // namespace ndk::interp
