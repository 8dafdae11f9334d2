#include "compiler/lower/gpu/share_scan.h"

#include "compiler/analysis/dependence.h"
#include "compiler/analysis/loops.h"
#include "compiler/analysis/scans/scans.h"
#include "compiler/plan/gpu/hardware.h"
#include "compiler/transform/summaries.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// An iteration, as what needs no carried value and has no effect, and the rest.
struct Halves {
  Block head;
  Block tail;
};

Halves halvesOf(const Stmt& loop) {
  const Values carried = assignedBy(loop);
  ExprSet late(carried.begin(), carried.end());
  Halves halves;
  for (std::size_t known = 0; known != late.size();) {
    known = late.size();
    halves = {};
    std::set<ArrayId> written;
    for (const Stmt& stmt : loop.body) {
      const auto followsWrite = [&](const Stmt& inner) {
        return inner.isAccess() && written.contains(inner.array);
      };
      if (hasEffects(stmt) || touchesAny(stmt, late) || anyStmt(stmt, followsWrite)) {
        late.merge(declaredIn({stmt}));
        written.merge(arraysWritten({stmt}));
        halves.tail.push_back(stmt);
        continue;
      }
      for (const Expr variable : assignedBy(stmt)) {
        if (anyStmt(halves.tail, [&](const Stmt& reader) { return usesAny(reader, {variable}); }))
          late.insert(variable);
      }
      halves.head.push_back(stmt);
    }
  }
  return halves;
}

/// Consecutive iterations, of which each lane takes `adjacent` at a time.
struct Stretch {
  Expr begin;
  Expr packets;
  int adjacent = 1;
};

class ScanSharer {
 public:
  ScanSharer(Workspace& work, const Stmt& loop, const Dimension& lane)
      : work_(work),
        loop_(loop),
        lane_(lane.index),
        lanes_(static_cast<int>(*lane.extent.integer())),
        halves_(halvesOf(loop)),
        runsAgain_(hasEffects(halves_.tail) || contains(halves_.tail, StmtKind::Assert)) {
    const Levels levels = recurrencesOf(loop).value();
    for (const std::vector<Recurrence>& level : levels) levels_.push_back(summariesOf(work, level));
  }

  Block run(const SharedLoop& shared) {
    Block out;
    Expr begin = loop_.operands[0], trips = tripsOf(work_, loop_);
    if (shared.peel) {
      out.push_back(maskedTiles({begin, min(shared.peel, trips)}, work_.integer(0)));
      begin = begin + shared.peel;
      trips = max(trips - shared.peel, 0);
    }
    const Stretch whole{begin, trips / shared.adjacent, shared.adjacent};
    const int packets = shared.unroll * lanes_;
    const Expr done = shared.unroll > 1 ? whole.packets / packets * packets : work_.integer(0);
    if (shared.unroll > 1) out.push_back(wholeTiles(whole, shared.unroll));
    out.push_back(maskedTiles(whole, done));
    if (!work_.isMultiple(trips, shared.adjacent))
      out.push_back(maskedTiles({begin, trips}, whole.packets * shared.adjacent));
    return out;
  }

 private:
  /// One packet for each lane.
  struct Tile {
    Stretch stretch;
    Expr first;      ///< The first lane's packet.
    Expr lastLane;   ///< The last that has a packet.
    Expr hasPacket;  ///< True of this lane.
    /// For each iteration of the packet: what its head has made of the loop's variables.
    std::vector<ExprMap> iterations;
  };

  Stmt loopOver(Expr index, Expr begin, Expr end, int step, Block body) {
    Stmt loop = makeFor(index, begin, end, work_.integer(step), std::move(body));
    loop.unroll = 1;
    return loop;
  }

  /// All the heads come first, so that their loads are in flight together.
  Stmt wholeTiles(const Stretch& stretch, int count) {
    const Expr round = work_.newIndex(loop_.results[0].name());
    Block body;
    std::vector<Tile> tiles;
    for (int k = 0; k < count; ++k) {
      tiles.push_back({stretch, (round * count + k) * lanes_, work_.integer(lanes_ - 1),
                       work_.context.boolean(true)});
      runHeads(tiles.back(), tiles.back().first + lane_, body);
    }
    for (const Tile& tile : tiles) runTails(tile, body);
    return loopOver(round, work_.integer(0), stretch.packets / (count * lanes_), 1,
                    std::move(body));
  }

  /// A lane past the end repeats the head of the last packet.
  Stmt maskedTiles(const Stretch& stretch, Expr from) {
    const Expr first = work_.newIndex(loop_.results[0].name());
    Tile tile{stretch, first, min(stretch.packets - first, lanes_) - 1,
              lt(first + lane_, stretch.packets)};
    Block body;
    runHeads(tile, min(first + lane_, stretch.packets - 1), body);
    runTails(tile, body);
    return loopOver(first, from, stretch.packets, lanes_, std::move(body));
  }

  void runHeads(Tile& tile, Expr packet, Block& out) {
    for (int k = 0; k < tile.stretch.adjacent; ++k) {
      ExprMap& names = tile.iterations.emplace_back();
      names[loop_.results[0]] = tile.stretch.begin + packet * tile.stretch.adjacent + k;
      Block copy = freshCopy(work_.context, halves_.head, names);
      for (std::size_t at = 0; at < copy.size(); ++at)
        rename(halves_.head[at].results, copy[at].results, names);
      append(out, std::move(copy));
    }
  }

  /// Runs `code` for each iteration of this lane's packet.
  void runPacket(const Tile& tile, const Block& code, const ExprMap& variables, Block& out) {
    Block all;
    for (ExprMap names : tile.iterations) {
      names.insert(variables.begin(), variables.end());
      append(all, freshCopy(work_.context, code, std::move(names)));
    }
    out.push_back(makeIf(tile.hasPacket, std::move(all)));
  }

  /// Declares a copy of each carried variable, with its value in `starts` if it has one there.
  ExprMap copiesOf(const ExprMap& starts, Block& out) {
    ExprMap copies;
    for (const Expr variable : assignedBy(loop_))
      copies[variable] = declareCopies({substitute(variable, starts)}, variable.name(), out)[0];
    return copies;
  }

  /// `values` as they are `distance` lanes further on. That lane must be in the warp.
  Values shuffled(const Values& values, Expr distance, Block& out) {
    const Expr source =
        (work_.context.threadIndex() + convert(distance, Type::Int32)) & (kWarp - 1);
    Values others;
    for (const Expr value : values) {
      others.push_back(work_.context.variable("other", value.type()));
      out.push_back(makeShuffle(others.back(), value, source));
    }
    return others;
  }

  Values chosen(Expr condition, const Values& then, const Values& otherwise, Block& out) {
    Values values;
    for (std::size_t k = 0; k < then.size(); ++k)
      values.push_back(define(out, "chosen", select(condition, then[k], otherwise[k])));
    return values;
  }

  /// Joins the `parts` of this lane to those of all the lanes before it.
  Values joinEarlier(const Summary& summary, Values parts, Block& out) {
    for (int distance = 1; distance < lanes_; distance *= 2) {
      const Values earlier = shuffled(parts, work_.integer(-distance), out);
      parts = chosen(le(distance, lane_), summary.join(earlier, parts, out), parts, out);
    }
    return parts;
  }

  Expr holdsInAllLanes(Expr holds, Block& out) {
    for (int distance = 1; distance < lanes_ && !holds.is(1); distance *= 2)
      holds =
          define(out, "faithful", holds & shuffled({holds}, (lane_ ^ distance) - lane_, out)[0]);
    return holds;
  }

  void runTails(const Tile& tile, Block& out) {
    ExprMap starts, ends;
    Expr faithful = work_.context.boolean(true);
    for (const std::vector<Summary>& level : levels_) {
      Block code = withoutEffects(halves_.tail);
      std::vector<Values> parts;
      for (const Summary& summary : level) parts.push_back(summary.record(code, out));
      runPacket(tile, code, copiesOf(starts, out), out);
      for (std::size_t k = 0; k < level.size(); ++k) {
        const Values& variables = level[k].recurrence().variables;
        const Values joined = joinEarlier(level[k], parts[k], out);
        const Values after = level[k].apply(variables, joined, out);
        faithful = faithful & level[k].isFaithful(variables, joined);
        rename(variables, after, ends);
        rename(variables,
               chosen(eq(lane_, 0), variables, shuffled(after, work_.integer(-1), out), out),
               starts);
      }
    }
    finish(tile, runsAgain_ ? starts : ends, holdsInAllLanes(faithful, out), out);
  }

  /// Where the summaries are not `faithful`, the first lane runs the whole tile in order.
  void finish(const Tile& tile, const ExprMap& values, Expr faithful, Block& out) {
    const Values carried = assignedBy(loop_);
    ExprMap copies = copiesOf(values, out);
    Values own;
    for (const Expr variable : carried) own.push_back(copies[variable]);
    Block regrouped, inOrder;
    if (runsAgain_) runPacket(tile, halves_.tail, copies, regrouped);
    assignAll(own, carried, inOrder);
    Stmt loop = loop_;
    loop.operands[0] = tile.stretch.begin + tile.first * tile.stretch.adjacent;
    loop.operands[1] = loop.operands[0] + (tile.lastLane + 1) * tile.stretch.adjacent;
    loop.unroll = 1;
    append(inOrder, freshCopy(work_.context, {loop}, copies));
    out.push_back(
        makeIf(faithful, std::move(regrouped), {makeIf(eq(lane_, 0), std::move(inOrder))}));
    assignAll(carried,
              shuffled(own, select(faithful, tile.lastLane, work_.integer(0)) - lane_, out), out);
  }

  Workspace& work_;
  const Stmt& loop_;
  Expr lane_;
  int lanes_;
  Halves halves_;
  bool runsAgain_;
  std::vector<std::vector<Summary>> levels_;
};

}  // namespace

Block shareScan(Workspace& work, const Stmt& loop, const SharedLoop& shared,
                const Dimension& lane) {
  return ScanSharer(work, loop, lane).run(shared);
}

}  // namespace ndk::middle
