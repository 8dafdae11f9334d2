#pragma once

#include <memory>
#include <set>
#include <unordered_map>
#include <vector>

#include "compiler/sema/frontend.h"
#include "compiler/sema/queries.h"
#include "compiler/sema/reporter.h"
#include "compiler/sema/shared_updates.h"
#include "compiler/sema/symbols.h"
#include "runtime/descriptor/descriptor.h"

namespace ndk::sema {

/// What the kernels and funcs of one source share while they are lowered.
struct Unit {
  Unit(const SourceFile& sourceFile, const syntax::File& tree, Diagnostics& diagnostics)
      : source(sourceFile), file(tree), reporter(diagnostics) {}

  const SourceFile& source;
  const syntax::File& file;
  Reporter reporter;
  std::shared_ptr<ir::Context> context = std::make_shared<ir::Context>();

  Callees callees{source};
  ItemTable<const syntax::Func*>& funcs = callees.funcs;
  WriteSets writes{callees};
  /// The signatures of the kernels that have been called, if they are valid.
  std::unordered_map<const syntax::Kernel*, std::optional<rt::Signature>> signatures;
  /// The kernels that have been inlined.
  std::set<std::pair<const syntax::Kernel*, Instance>> inlined;
  SharedUpdates updates;
  ItemTable<Symbol> constants{source};
  std::size_t constantElements = 0;
  /// False until the funcs are known to be valid. A call is then only checked, and recorded.
  bool inlines = false;
};

struct CallSite {
  const syntax::Func* callee = nullptr;
  SourceRange range;
};

}  // namespace ndk::sema
