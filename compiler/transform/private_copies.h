#pragma once

#include <functional>

#include "compiler/analysis/reducers.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Deals the items out to workers, each of which makes some accumulations in its own copy of their
/// arrays; later stages combine the copies in order. It suits any index, and repeats bit for bit.
/// `isCopied` must choose only accumulations that contend.
///
///     stage main [i in n]                   stage clear_copies [i0 in workers, i1 in m]
///       accumulate add y(k), 1 @contends      private_y(i0, i1) = 0
///                                           stage main [worker in workers]
///                                             for i in worker * share:min(..., n)
///                                               accumulate add private_y(worker, k), 1
///                                           stage combine_copies [i0 in m]
///                                             var int32 s = 0
///                                             parallel for worker in 0:workers
///                                               s = s + private_y(worker, i0)
///                                             accumulate add y(i0), s
std::vector<Stage> makePrivateCopies(Workspace& work, Stage stage,
                                     const std::function<bool(const ir::Stmt&)>& isCopied);

/// The copies of one array, and the stages around the one that updates them.
struct Copies {
  ir::ArrayId buffer = ir::ArrayId::None;  ///< Its indices are the worker and the `flatIndexOf`.
  Stage clearing;
  Stage combining;
};

Copies copiesOf(Workspace& work, ir::ArrayId array, const Reducer& reducer, ir::Expr workers);

/// A copy is flat, so that the worker's dim does not take it past the greatest rank.
ir::Expr flatIndexOf(Workspace& work, const ir::Element& element);

/// True if items that differ along `axis` never meet in the accumulations that `isCopied` chooses.
bool keepsApart(Workspace& work, const Stage& stage, ir::Expr axis,
                const std::function<bool(const ir::Stmt&)>& isCopied);

}  // namespace ndk::middle
