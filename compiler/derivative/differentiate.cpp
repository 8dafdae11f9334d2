#include "compiler/derivative/differentiate.h"

#include <algorithm>

#include "compiler/analysis/safety/analyse.h"
#include "compiler/analysis/safety/nests.h"
#include "compiler/derivative/batch.h"
#include "compiler/derivative/control.h"
#include "compiler/derivative/finish.h"
#include "compiler/derivative/gather.h"
#include "compiler/derivative/last_writes.h"
#include "compiler/derivative/linearise.h"
#include "compiler/derivative/merge_additions.h"
#include "compiler/derivative/plain_products.h"
#include "compiler/derivative/program_form.h"
#include "compiler/derivative/races.h"
#include "compiler/derivative/split_nests.h"
#include "compiler/derivative/transpose.h"
#include "compiler/derivative/updates.h"
#include "compiler/ir/printer.h"
#include "compiler/ir/simplify.h"
#include "compiler/ir/verifier.h"

namespace ndk::derivative {
namespace {

safety::Facts factsOf(ir::Kernel kernel, const SourceFile& file) {
  Diagnostics alreadyReported;
  return safety::analyse(kernel, file, alreadyReported);
}

/// The outputs are locals now, but must stay arrays of their own types.
void normaliseButForOutputs(Draft& draft) {
  ir::Block& body = draft.kernel.body;
  ir::Block allocations;
  for (const ir::ArrayId output : draft.outputs) {
    const auto allocation = std::ranges::find(body, output, &ir::Stmt::array);
    allocations.push_back(std::move(*allocation));
    body.erase(allocation);
    draft[output].space = ir::Space::Parameter;
  }
  ir::normalise(draft.kernel);
  for (const ir::ArrayId output : draft.outputs) draft[output].space = ir::Space::Local;
  body.insert(body.begin(), allocations.begin(), allocations.end());
}

void prepare(Draft& draft, const Task& task) {
  ir::normalise(draft.kernel);
  makeProgramForm(draft, factsOf(draft.kernel, task.file));
  takeSignature(draft, task.original);
  expandUpdates(draft);
  normaliseButForOutputs(draft);
  simplifyControl(draft);
  draft.renameVariables(draft.kernel.body);
}

void reverse(Draft& draft) {
  findLastWrites(draft);
  transpose(draft);
  draft.renameVariables(draft.kernel.body);
  mergeAdditions(draft);
  splitNests(draft);
  draft.renameVariables(draft.kernel.body);
  gatherAdditions(draft);
  tryPlainProducts(draft);
  draft.renameVariables(draft.kernel.body);
}

void makeDerivative(Draft& draft, const Task& task) {
  prepare(draft, task);
  linearise(draft);
  if (task.request.mode == Mode::Reverse) reverse(draft);
  bindParameters(draft);
  finishAdditions(draft);
  clearUsedParts(draft);
  ruleOutRaces(draft);
  separateCopies(draft);
}

void makeBatch(Draft& draft, const Task& task) {
  safety::keepSerialAxes(safety::serialAxisOffsets(draft.kernel, task.file), draft.kernel);
  addBatchAxis(draft, task.original);
}

}  // namespace

void differentiate(Task& task, ir::Kernel& kernel) {
  Draft draft{.kernel = kernel,
              .signature = task.signature,
              .request = task.request,
              .isLastDerivative = task.isLastDerivative,
              .range = task.range};
  try {
    task.request.mode == Mode::Batch ? makeBatch(draft, task) : makeDerivative(draft, task);
    kernel = std::move(draft.kernel);
  } catch (const Refusal& refusal) {
    task.diagnostics.error("not-differentiable", refusal.range, refusal.message).hint(refusal.hint);
  }
}

std::string printed(const Task&, const ir::Kernel& kernel) { return print(kernel); }

void verified(const Task&, const ir::Kernel& kernel) { verify(kernel); }

}  // namespace ndk::derivative
