#include "compiler/lower/common/expand_functions.h"

#include "compiler/ir/special_functions.h"

namespace ndk::middle {

using namespace ir;

void expandFunctions(Workspace& work, Stage& stage) {
  Rewriter expand([&](Expr node) {
    if (node.op() != Op::Math || !hasExpansion(node.function())) return node;
    const bool isInLibdevice = node.function() < MathFunction::Digamma;
    return work.isGpu() && isInLibdevice ? node : expansionOf(node.function(), node[0]);
  });
  mapUses(stage.body, std::ref(expand));
}

}  // namespace ndk::middle
