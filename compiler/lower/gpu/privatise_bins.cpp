#include "compiler/lower/gpu/privatise_bins.h"

namespace ndk::middle {
namespace {

using namespace ir;

class SharedBins {
 public:
  SharedBins(Workspace& work, const BinSet& set, Expr thread, int threads)
      : work_(work),
        thread_(thread),
        threads_(threads),
        output_(set.output),
        type_(computeTypeOf(work[output_].type)),
        count_(work.elementCount(output_)),
        copies_(set.copies),
        bins_(work.addArray(set.name, type_, Space::Shared,
                            {work.integer(set.capacity), work.integer(copies_)})) {}

  ArrayId array() const { return bins_; }

  void redirect(Block& body) {
    forEachStmt(body, [&](Stmt& stmt) {
      if (stmt.kind != StmtKind::Accumulate || stmt.array != output_) return;
      work_.remark({Remark::SharedBins, stmt.site, {}, copies_});
      Expr bin = work_.integer(0);
      for (std::size_t dim = 0; dim < stmt.indices.size(); ++dim)
        bin = bin * work_[output_].shape[dim] + stmt.indices[dim];
      combine_ = stmt.combine;
      stmt = makeAtomic({}, {bins_, {bin, thread_ % copies_}, stmt.site}, combine_, stmt.operands);
    });
  }

  Stmt clear() {
    const Expr slot = work_.newIndex("slot");
    return loopOfBlock(
        slot, count_ * copies_,
        {makeStore({bins_, {slot / copies_, slot - slot / copies_ * copies_}}, identity())});
  }

  /// Neighbouring threads start at different copies, and so in different banks.
  Stmt flush() {
    const Expr bin = work_.newIndex("bin");
    Block body;
    Expr total = identity();
    for (int copy = 0; copy < copies_; ++copy) {
      const Expr part = load(work_, body, {bins_, {bin, (bin + copy) & (copies_ - 1)}});
      total = define(body, "total", combined(combine_, total, part));
    }
    const std::vector<Expr>& shape = work_[output_].shape;
    Element element{output_, std::vector<Expr>(shape.size())};
    Expr rest = bin;
    for (std::size_t dim = shape.size(); dim-- > 0; rest = rest / shape[dim]) {
      element.indices[dim] = dim == 0 ? rest : rest % shape[dim];
    }
    const Expr value = convert(total, work_[output_].type);
    body.push_back(
        makeIf(ne(total, identity()), {makeAtomic({}, std::move(element), combine_, {value})}));
    return loopOfBlock(bin, count_, std::move(body));
  }

 private:
  Expr identity() { return identityOf(work_.context, combine_, type_); }

  Stmt loopOfBlock(Expr induction, Expr count, Block body) {
    Stmt loop = makeFor(induction, thread_, count, work_.integer(threads_), std::move(body));
    loop.unroll = 1;
    return loop;
  }

  Workspace& work_;
  Expr thread_;
  int threads_;
  ArrayId output_;
  Type type_;
  Expr count_;
  int copies_;
  ArrayId bins_;
  Combine combine_ = Combine::Add;
};

}  // namespace

void privatiseBins(Workspace& work, GpuLaunch& launch) {
  const GpuSchedule& schedule = launch.schedule;
  if (schedule.bins.empty()) return;
  Block& body = launch.stage.body;
  Block before, after{makeBarrier()};
  for (const BinSet& set : schedule.bins) {
    SharedBins bins(work, set, launch.map->thread(), schedule.threads());
    if (set.mayDrift) launch.longAtomicSums.insert(bins.array());
    // The output now gets just one term from each block, unless the launch is repeated.
    if (work.steps.empty()) launch.longAtomicSums.erase(set.output);
    bins.redirect(body);
    before.push_back(bins.clear());
    after.push_back(bins.flush());
  }
  before.push_back(makeBarrier());
  append(before, std::move(body));
  append(before, std::move(after));
  body = std::move(before);
}

}  // namespace ndk::middle
