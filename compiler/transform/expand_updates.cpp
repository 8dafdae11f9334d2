#include "compiler/transform/expand_updates.h"

#include "compiler/transform/updates.h"

namespace ndk::middle {

using namespace ir;

void expandOwnUpdate(Workspace& work, const Stmt& update, Block& out) {
  const Expr old = load(work, out, elementOf(update));
  const Expr value = define(out, old.name(), updated(update, old));
  out.push_back(makeStore(elementOf(update), value));
}

void expandOwnUpdates(Workspace& work, Stage& stage) {
  expandStmts(stage.body, [&](Stmt stmt, Block& out) {
    if (isOwnUpdate(stmt)) return expandOwnUpdate(work, stmt, out);
    out.push_back(std::move(stmt));
  });
}

}  // namespace ndk::middle
