#include "compiler/lower/gpu/balance_rows.h"

#include <ranges>

#include "compiler/analysis/dependence.h"
#include "compiler/analysis/loops.h"
#include "compiler/analysis/splitting.h"
#include "compiler/plan/gpu/long_rows.h"
#include "compiler/plan/gpu/thresholds.h"
#include "compiler/transform/fission.h"
#include "compiler/transform/hide_overflows.h"
#include "compiler/transform/partials.h"
#include "compiler/transform/simplify.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// The pieces of the long rows of the loops between two bounds.
struct Listing {
  std::vector<Expr> bounds;
  std::vector<Dimension> rows, others;
  LongRows plan;
  ArrayId count = ArrayId::None;  ///< How many there are.
  ArrayId first = ArrayId::None;  ///< For each long row, its first piece.
  ArrayId owner = ArrayId::None;  ///< For each piece, its row.
};

Expr numberOfRow(Workspace& work, const std::vector<Dimension>& rows) {
  Expr number = work.integer(0);
  for (const auto& [index, extent] : rows) number = number * extent + index;
  return number;
}

ExprMap indicesOfRow(const std::vector<Dimension>& rows, Expr number) {
  ExprMap indices;
  for (const Dimension& axis : rows | std::views::reverse) {
    indices[axis.index] = &axis == rows.data() ? number : number % axis.extent;
    number = number / axis.extent;
  }
  return indices;
}

class RowBalancer {
 public:
  RowBalancer(Workspace& work, Stage stage) : work_(work), stage_(std::move(stage)) {}

  std::vector<Stage> run() {
    for (std::size_t at = 0; at < stage_.body.size(); ++at) {
      if (isCandidate(at)) at = balance(at);
    }
    if (!stages_.empty()) simplify(work_, stage_.body);
    stages_.push_back(std::move(stage_));
    return std::move(stages_);
  }

 private:
  bool isCandidate(std::size_t at) {
    const Stmt& loop = stage_.body[at];
    return isRagged(loop) && mentionsAny(loop.operands, declaredIn(stage_.body)) &&
           std::ranges::none_of(loop.operands, &Expr::isMutable) &&
           examineLoop(work_, loop).isParallel() && canCutBefore(stage_, at);
  }

  /// Tells the axes on which the bounds of `loop` depend, given the `start` of the item.
  Listing sortAxes(const Block& start, const Stmt& loop) const {
    Listing listing{.bounds = loop.operands};
    for (const Dimension& axis : stage_.axes)
      (mentionsAny(loop.operands, affectedBy(start, {axis.index})) ? listing.rows : listing.others)
          .push_back(axis);
    return listing;
  }

  /// Gives the place of the last statement that stands for the loop.
  std::size_t balance(std::size_t at) {
    const Stmt loop = stage_.body[at];
    Listing listing =
        work_.asTrial([&] { return sortAxes(repeatableStart(work_, stage_, at).code, loop); });
    const std::optional<LongRows> plan = chooseLongRows(work_, listing.rows, listing.others, loop);
    if (!plan) return at;
    work_.remark({Remark::LongRows, loop.site});
    auto [start, once] = repeatableStart(work_, stage_, at);
    if (once) stages_.push_back(std::move(*once));
    listing.plan = *plan;
    // The host sizes the launches and buffers by these, and the device must agree with it.
    for (Expr* size : {&listing.plan.capacity, &listing.plan.workers})
      *size = withoutOverflows(work_, *size);
    if (listing_.bounds != loop.operands || listing_.rows.size() != listing.rows.size())
      list(std::move(listing), start, loop);

    const Dimension piece{work_.newIndex("piece"), listing_.plan.capacity};
    std::vector<Dimension> places = listing_.others;
    places.insert(places.begin(), piece);
    const Partials partials = makePartials(work_, examineLoop(work_, loop).reducers, places,
                                           "partial", PartialHome::OldVariable);
    runPieces(start, loop, piece.index, partials);

    const Block rest = slice(stage_.body, at + 1, stage_.body.size());
    stage_.body = std::move(start);
    skipLongRows(loop, piece.index, partials, stage_.body);
    at = stage_.body.size() - 1;
    append(stage_.body, rest);
    return at;
  }

  Expr loadIndex(Block& out, ArrayId array, Expr index) {
    return convert(load(work_, out, {array, {index}}), Type::Int64);
  }

  Stmt countUp(Expr index, Expr begin, Expr end, Block body) {
    return makeFor(index, begin, end, work_.integer(1), std::move(body));
  }

  /// The rows are padded to whole blocks, which then take their places with one atomic each.
  void list(Listing listing, const Block& start, const Stmt& loop) {
    const Expr rows = work_.itemCount(listing.rows), capacity = listing.plan.capacity;
    listing.count = work_.addArray("pieces", Type::Int64, Space::Temporary, {});
    listing.first = work_.addArray("first_piece", Type::Int32, Space::Temporary, {rows});
    listing.owner = work_.addArray("owner", Type::Int32, Space::Temporary, {capacity});
    stages_.push_back(
        {{}, {makeStore({listing.count}, work_.integer(0))}, stage_.when, Role::ListLongRows});

    const Expr number = work_.newIndex("row"), row = min(number, rows - 1),
               place = work_.newIndex("piece");
    const Expr length = tripsOf(work_, loop), pieces = piecesOf(listing.plan, length),
               first = work_.newIndex("first");
    Block body = withoutEffects(start);
    body.push_back(
        makeIf(lt(number, rows) & lt(listing.plan.limit, length),
               {makeAtomic(first, {listing.count}, Combine::Add, {pieces}),
                makeStore({listing.first, {row}}, convert(first, Type::Int32)),
                countUp(place, first, min(first + pieces, capacity),
                        {makeStore({listing.owner, {place}}, convert(row, Type::Int32))})}));
    ExprMap indices = indicesOfRow(listing.rows, row);
    for (const Dimension& other : listing.others) indices[other.index] = work_.integer(0);
    substitute(body, indices);
    constexpr int kPadding = kCounterItems * kBlockThreads;
    const Expr padded =
        ceilDiv(rows, kPadding) * kPadding * min(work_.itemCount(listing.others), 1);
    stages_.push_back(
        stageLike(work_, {{{number, padded}}, {}, stage_.when}, Role::ListLongRows, body));
    listing_ = std::move(listing);
  }

  Expr loadCount(Block& out) {
    const Expr count = load(work_, out, {listing_.count});
    return select(le(count, listing_.plan.capacity), max(min(count, listing_.plan.capacity), 0),
                  work_.integer(0));
  }

  /// Every worker takes as many turns, so that those of a block can wait for each other.
  void runPieces(const Block& start, Stmt loop, Expr piece, const Partials& partials) {
    const LongRows& plan = listing_.plan;
    const Dimension worker{work_.newIndex("worker"), plan.workers};
    const Expr turn = work_.newIndex("turn"), wanted = worker.index + turn * plan.workers;
    Block body, each;
    const Expr count = loadCount(body), isOwn = lt(wanted, count);
    each.push_back(makeLet(piece, min(wanted, count - 1)));
    const Expr row = loadIndex(each, listing_.owner, piece),
               place = piece - loadIndex(each, listing_.first, row);
    append(each, withoutEffects(start));
    append(each, partials.start);
    const Expr length = tripsOf(work_, loop), share = ceilDiv(length, piecesOf(plan, length));
    const Expr begin = loop.operands[0], end = loop.operands[1];
    loop.operands[0] = define(each, "begin", max(min(begin + place * share, end), begin));
    loop.operands[1] =
        define(each, "end",
               max(min(loop.operands[0] + select(isOwn, share, work_.integer(0)), end), begin));
    loop.usualTrips = work_.integer(2 * plan.piece);
    each.push_back(std::move(loop));
    each.push_back(makeIf(isOwn, partials.store));
    substitute(each, indicesOfRow(listing_.rows, row));
    body.push_back(countUp(turn, work_.integer(0), ceilDiv(count, plan.workers), std::move(each)));
    Stage model{listing_.others, {}, stage_.when};
    model.axes.insert(model.axes.begin(), worker);
    stages_.push_back(stageLike(work_, model, Role::LongRows, body));
  }

  void skipLongRows(Stmt loop, Expr piece, const Partials& partials, Block& out) {
    const Expr length = tripsOf(work_, loop);
    const Expr isLong =
        define(out, "is_long", lt(listing_.plan.limit, length) & lt(0, loadCount(out)));
    loop.operands[1] = select(isLong, loop.operands[0], loop.operands[1]);
    loop.usualTrips = listing_.plan.meanLength;
    out.push_back(std::move(loop));
    Block combining;
    const Expr first = loadIndex(combining, listing_.first, numberOfRow(work_, listing_.rows));
    combining.push_back(
        countUp(piece, first, first + piecesOf(listing_.plan, length), partials.combine));
    combining.back().usualTrips = work_.integer(1);
    out.push_back(makeIf(isLong, std::move(combining)));
  }

  Workspace& work_;
  Stage stage_;
  Listing listing_;  ///< The latest.
  std::vector<Stage> stages_;
};

}  // namespace

std::vector<Stage> balanceRows(Workspace& work, Stage stage) {
  if (!isTunable(work, stage) || stage.axes.empty()) return {std::move(stage)};
  return RowBalancer(work, std::move(stage)).run();
}

}  // namespace ndk::middle
