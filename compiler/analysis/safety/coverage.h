#pragma once

#include "compiler/analysis/safety/facts.h"
#include "compiler/analysis/safety/model.h"

namespace ndk::safety {

/// Finds out whether anything can see the initial contents of an output. Each answer is a size
/// expression under which the claim holds, or null.
class Coverage {
 public:
  /// `facts` must have their serial axes and their bounds.
  Coverage(Model& model, const Facts& facts);

  /// The items store every element of `array`, each before anything reads it.
  ir::Expr overwrites(ir::ArrayId array);
  /// Every element that anything reads has been stored by then.
  ir::Expr isStoredBeforeReads(ir::ArrayId array);
  /// Every element that `read` touches has been stored by then.
  ir::Expr isStoredBefore(const Access& read);

 private:
  /// The loops around `store` that lie within `scope` take it through the whole array.
  ir::Expr fillsByItself(const Access& store, const Region& scope);
  ir::Expr isFilledBefore(const Access& read);
  bool mayBeRemapped(const Access& access, std::size_t dim) const;
  ir::Expr fillTogether(ir::ArrayId array);
  /// Where an access touches the element that the solver's auxiliary unknowns name.
  Set touched(const Access& access, ir::Expr& proviso);
  Set comesBefore(const Access& store, const Access& read);
  ir::Expr neverIn(const Set& exposed, ir::Expr proviso);

  Model& model_;
  Solver& solver_;
  const Facts& facts_;
  std::vector<std::vector<const Access*>> stores_;  ///< For each array.
};

}  // namespace ndk::safety
