#include "compiler/product/pipeline.h"

#include "compiler/plan/gpu/hardware.h"
#include "compiler/product/matrix_units.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// Moves the tiles of one stream into shared memory.
class Loader {
 public:
  Loader(Workspace& work, const TileMemory& memory, const Dimension& thread,
         const TileStream& stream)
      : work_(work), memory_(memory), thread_(thread), stream_(stream) {}

  /// Starts the copies of the tile of `turn`, or else loads what it takes. Gives the stores that
  /// must then follow.
  Block fetch(Expr turn, Expr buffer, Block& out) const {
    const std::int64_t threads = thread_.extent.integer().value_or(1);
    const int packets = stream_.layout.lines * perLine_;
    // Where there are more threads than packets, the others repeat a load, and store nothing.
    const bool isSparse = packets < threads;
    const Dimension thread =
        isSparse ? Dimension{thread_.index % packets, work_.integer(packets)} : thread_;
    Block stores;
    for (int k = 0; k * threads < packets; ++k) {
      const Packet packet = packetFor(thread, work_.integer(k), perLine_);
      const Expr word = buffer + wordOf(packet, packetFor(thread, work_.integer(0), perLine_));
      if (stream_.feed.isCopied) {
        copy(turn, packet, word, stores);
        continue;
      }
      std::vector<Expr> values;
      for (int element = 0; element < stream_.feed.width; ++element)
        values.push_back(compute(turn, packet, element, out));
      memory_.store(stores, word, values);
    }
    if (isSparse) stores = {makeIf(lt(thread_.index, packets), std::move(stores))};
    if (stream_.feed.isCopied) append(out, std::exchange(stores, {}));
    return stores;
  }

 private:
  /// `first` is the thread's first packet. Those that lie whole periods from it are swizzled alike.
  Expr wordOf(const Packet& packet, const Packet& first) const {
    const TileLayout& layout = stream_.layout;
    const int words = layout.lineWords / perLine_;
    if (!layout.isSwizzled) return packet.line * layout.pitch + packet.place * words;
    constexpr int kLineWords = kSwizzleBytes / kRegisterBytes,
                  kChunkWords = kWidestAccessBytes / kRegisterBytes;
    const bool isAlike = work_.algebra.distance(packet.line, first.line).value_or(1) % 8 == 0;
    const Expr word = packet.place * words, phase = (isAlike ? first : packet).line % 8;
    return (word / kLineWords * layout.lines + packet.line) * kLineWords +
           ((word % kLineWords / kChunkWords) ^ phase) * kChunkWords +
           packet.place % (kChunkWords / words) * words;
  }

  /// Rows beyond the last repeat it, and are dropped at the end. Iterations beyond it must be
  /// zeros.
  Position positionOf(Expr turn, const Packet& packet, int element) const {
    const auto [across, along] = stream_.tileOf(turn);
    const auto in = [&](const Dimensions& dims, Expr tile, int length, bool isLine) {
      return isLine ? positionIn(work_, dims, tile, length, packet.place, stream_.feed.width,
                                 work_.integer(element))
                    : positionIn(work_, dims, tile, length, packet.line, 1, work_.integer(0));
    };
    Position position = in(stream_.factor.along, along, stream_.depth, !stream_.feed.isTransposed);
    position.indices.merge(
        in(stream_.factor.across, across, stream_.length, stream_.feed.isTransposed).indices);
    return position;
  }

  Expr compute(Expr turn, const Packet& packet, int element, Block& out) const {
    const auto [indices, exists] = positionOf(turn, packet, element);
    Block code = stream_.factor.code;
    define(code, "factor", stream_.factor.value);
    code = freshCopy(work_.context, code, indices);
    const Expr value = code.back().operands[0];
    code.pop_back();
    append(out, std::move(code));
    return select(exists, value, work_.context.integer(0, value.type()));
  }

  void copy(Expr turn, const Packet& packet, Expr word, Block& out) const {
    const auto [indices, exists] = positionOf(turn, packet, 0);
    auto [code, element, isPresent] = sourceOf(work_, stream_.factor).value_or(Source());
    const Expr address = work_.context.variable("address", Type::UInt64);
    code.push_back(makeLoad(address, std::move(element)));
    code.back().kind = StmtKind::Address;
    code.push_back(makeStore(memory_.at(word), address));
    code.back().kind = StmtKind::CopyAsync;
    const std::int64_t bytes =
        std::int64_t{stream_.feed.width} * sizeOf(stream_.factor.value.type());
    code.back().operands = {address, isPresent & exists, work_.context.integer(bytes, Type::Int32)};
    append(out, freshCopy(work_.context, code, indices));
  }

  Workspace& work_;
  const TileMemory& memory_;
  Dimension thread_;
  const TileStream& stream_;
  int perLine_ = (stream_.feed.isTransposed ? stream_.length : stream_.depth) / stream_.feed.width;
};

}  // namespace

TileStream& addStream(std::vector<TileStream>& streams, const Product& product,
                      const Tiling& tiling, std::size_t factor) {
  const Factor& own = product.factors[factor];
  return streams.emplace_back(TileStream{
      own, tiling.feeds[factor], tiling.layoutOf(product, factor), tiling.lengths.at(own.side),
      tiling.depth, streams.empty() ? 0 : streams.back().end(), tiling.buffers});
}

// Copies run as far ahead as the buffers allow. Computed packets wait in registers, so they run
// only one turn ahead.
Block runPipeline(Workspace& work, const TileMemory& memory, const Dimension& thread,
                  const std::vector<TileStream>& streams, Expr turns, int lag,
                  const TurnBuilder& buildTurn) {
  const int ahead = std::ranges::max(streams, {}, &TileStream::buffers).buffers - 1 - lag;
  const auto awaitCopies = [&](int pending, Block& out) {
    if (architectureOf(work) >= kFirstWithMatrixUnits)
      out.push_back({.kind = StmtKind::AwaitCopies,
                     .operands = {work.context.integer(pending, Type::Int32)}});
  };
  const auto fetch = [&](bool isCopied, Expr turn, Expr buffer, Block& out) {
    Block stores;
    for (const TileStream& stream : streams) {
      if (stream.feed.isCopied == isCopied && (stream.buffers > 1 || buffer.is(0)))
        append(stores,
               Loader(work, memory, thread, stream).fetch(turn, stream.bufferOf(buffer), out));
    }
    return stores;
  };
  const auto start = [&](Expr turn) {
    Block code;
    fetch(true, turn, turn, code);
    return makeIf(lt(turn, turns), std::move(code));
  };
  // The first tiles are fetched outside any branch, so that the loop reuses their divisions.
  Block out, body;
  for (const bool isCopied : {true, false})
    append(out, fetch(isCopied, work.integer(0), work.integer(0), out));
  for (int turn = 1; turn < ahead; ++turn) {
    awaitCopies(ahead, out);
    out.push_back(start(work.integer(turn)));
  }
  const Expr turn = work.newIndex("turn");
  awaitCopies(ahead - 1, body);
  body.push_back(makeBarrier());
  Block stores = fetch(false, clamped(turn + 1, turns), turn + 1, body);
  append(body, buildTurn(turn, {start(turn + ahead)}));
  append(body, std::move(stores));
  Stmt& loop =
      out.emplace_back(makeFor(turn, work.integer(0), turns, work.integer(1), std::move(body)));
  loop.unroll = 1;
  loop.isOfProduct = true;
  return {makeIf(lt(0, turns), std::move(out))};
}

}  // namespace ndk::middle
