#include "compiler/sema/frontend.h"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "compiler/sema/declarations.h"
#include "compiler/sema/funcs.h"
#include "compiler/sema/kernel_lowering.h"
#include "compiler/support/limits.h"
#include "compiler/syntax/parser.h"
#include "compiler/syntax/printer.h"
#include "compiler/syntax/scanner.h"

namespace ndk::sema {
namespace {

using CallGraph = std::unordered_map<const syntax::Func*, std::vector<CallSite>>;

/// False of an imported kernel.
bool isOwn(const Unit& unit, const syntax::Kernel& kernel) {
  return kernel.range.begin < unit.source.files()[0].range.end;
}

void checkItemNames(Unit& unit) {
  const syntax::File& file = unit.file;
  std::vector<syntax::Name> names;
  for (const syntax::Variable& constant : file.constants) names.push_back(constant.name);
  for (const syntax::Func& func : file.funcs) names.push_back(func.name);
  for (const syntax::Kernel& kernel : file.kernels) {
    if (!kernel.name.text.empty()) {
      names.push_back(kernel.name);
    } else if (isOwn(unit, kernel) && file.kernels.size() > 1 && isOwn(unit, file.kernels[1])) {
      unit.reporter
          .error("unnamed-kernel", kernel.signature,
                 "each kernel of a file with several needs a name")
          .hint("write `kernel name` before the signature");
    }
  }
  std::ranges::sort(names, {}, [&](const syntax::Name& name) {
    return std::pair(unit.source.fileAt(name.range.begin).visible.size(), name.range.begin);
  });
  std::unordered_map<std::string_view, SourceRange> seen;
  for (const syntax::Name& name : names) {
    if (const auto [first, isNew] = seen.emplace(name.text, name.range); !isNew) {
      const SourceFile::File& home = unit.source.fileAt(first->second.begin);
      unit.reporter
          .error("redefinition", name.range, "`{}` is already defined in {}", name.text,
                 &home == &unit.source.fileAt(name.range.begin) ? "this file" : home.name)
          .note(first->second, "defined here");
    }
  }
}

/// The constants that the text of `kernel` names, or that of the items which it names, and so on.
/// They are given by their places in the file.
std::set<std::size_t> constantsWithinReach(const CheckedFile& checked,
                                           const syntax::Kernel& kernel) {
  std::set<std::size_t> constants;
  if (checked.tree->constants.empty()) return constants;
  std::unordered_set<std::string_view> reached;
  for (std::vector<SourceRange> unread{kernel.range}; !unread.empty();) {
    const std::string_view text = checked.source->textOf(unread.back());
    unread.pop_back();
    for (auto token = syntax::tokenAt(text, 0); !token.text.empty();
         token = syntax::tokenAt(text, token.range.end)) {
      const auto item = checked.items.find(token.text);
      if (item == checked.items.end() || !reached.insert(item->first).second) continue;
      unread.push_back(item->second.range);
      if (item->second.constant) constants.insert(*item->second.constant);
    }
  }
  return constants;
}

void listItems(CheckedFile& checked) {
  for (const syntax::Kernel& kernel : checked.tree->kernels)
    checked.items[kernel.name.text] = {kernel.range};
  for (const syntax::Func& func : checked.tree->funcs)
    checked.items[func.name.text] = {{func.result.range.begin, func.body->range.end}};
  for (std::size_t k = 0; k < checked.tree->constants.size(); ++k) {
    const syntax::Variable& constant = checked.tree->constants[k];
    checked.items[constant.name.text] = {{constant.type.range.begin, constant.value->range.end}, k};
  }
}

void declareCallees(Unit& unit) {
  for (const syntax::Func& func : unit.file.funcs) {
    if (func.parameters.size() > kMaxParameters) {
      unit.reporter.pastLimit(func.parameters[kMaxParameters].name.range,
                              "`{}` is past the limit of {} parameters", func.name.text,
                              kMaxParameters);
    }
    unit.funcs.add(func.name.text, &func);
    for (const syntax::Expr* call : indirectCallsOf(func)) unit.callees.indirect.insert(call);
  }
  for (const syntax::Kernel& kernel : unit.file.kernels)
    unit.callees.kernels.add(kernel.name.text, &kernel);
}

void declareConstant(Unit& unit, const syntax::Variable& constant) {
  unit.constants.add(constant.name.text, lowerConstant(unit, constant));
}

/// A depth-first search with a stack of its own, since a chain of calls can be very long.
void reportRecursion(Unit& unit, const CallGraph& graph) {
  std::unordered_map<const syntax::Func*, bool> isOnPath;
  std::vector<std::pair<const syntax::Func*, std::size_t>> path;
  for (const syntax::Func& root : unit.file.funcs) {
    if (isOnPath.emplace(&root, true).second) path.emplace_back(&root, 0);
    while (!path.empty()) {
      const syntax::Func* caller = path.back().first;
      const std::vector<CallSite>& calls = graph.at(caller);
      if (path.back().second == calls.size()) {
        isOnPath[caller] = false;
        path.pop_back();
        continue;
      }
      const CallSite& call = calls[path.back().second++];
      if (const auto [entry, isNew] = isOnPath.emplace(call.callee, true); isNew) {
        path.emplace_back(call.callee, 0);
      } else if (entry->second) {
        const std::string route =
            call.callee == caller ? "" : fmt::format(" through `{}`", caller->name.text);
        unit.reporter
            .error("recursion", call.range, "`{}` calls itself{}", call.callee->name.text, route)
            .hint("a func is inlined, so it cannot recurse: write a loop");
      }
    }
  }
}

void checkFuncs(Unit& unit) {
  const std::size_t errors = unit.reporter.errorCount();
  CallGraph graph;
  for (const syntax::Func& func : unit.file.funcs) graph[&func] = checkFunc(unit, func);
  reportRecursion(unit, graph);
  unit.inlines = unit.reporter.errorCount() == errors;
}

/// Gives what `lower` makes in a unit that has what `kernel` needs; nothing if there was an error.
std::optional<ir::Kernel> inOwnUnit(const CheckedFile& checked, const syntax::Kernel& kernel,
                                    Diagnostics& diagnostics,
                                    const std::function<ir::Kernel(Unit&)>& lower) {
  Unit unit(*checked.source, *checked.tree, diagnostics);
  unit.inlines = true;
  try {
    declareCallees(unit);
    // Each lowering evaluates constants afresh, so it keeps to those that it may need.
    for (const std::size_t constant : constantsWithinReach(checked, kernel))
      declareConstant(unit, unit.file.constants[constant]);
    ir::Kernel result = lower(unit);
    if (unit.reporter.errorCount() == 0) return result;
  } catch (const Abandoned&) {
    return std::nullopt;
  }
  return std::nullopt;
}

/// One that has an error by itself is left out. Its axes are then judged only where it is called.
std::vector<ir::Kernel> lowerCallees(const CheckedFile& checked, const Unit& caller) {
  std::vector<ir::Kernel> callees;
  for (const auto& [kernel, instance] : caller.inlined) {
    Diagnostics ignored;
    const auto lower = [&](Unit& unit) { return lowerCallee(unit, *kernel, instance); };
    if (auto callee = inOwnUnit(checked, *kernel, ignored, lower))
      callees.push_back(std::move(*callee));
  }
  return callees;
}

ir::Kernel walk(Unit& unit, const CheckedFile& checked, std::size_t kernel,
                const Instance& instance) {
  ir::Kernel result =
      lowerKernel(unit, checked.tree->kernels.at(kernel), checked.kernels.at(kernel), instance);
  result.literalWork = std::move(unit.reporter.literalWork);
  return result;
}

}  // namespace

std::optional<CheckedFile> check(std::shared_ptr<const SourceFile> source,
                                 Diagnostics& diagnostics) {
  CheckedFile checked{source, syntax::parse(*source, diagnostics)};
  if (!checked.tree) return std::nullopt;
  Unit unit(*source, *checked.tree, diagnostics);
  try {
    checkItemNames(unit);
    declareCallees(unit);
    for (const syntax::Variable& constant : unit.file.constants) declareConstant(unit, constant);
    checkFuncs(unit);
    for (const syntax::Kernel& kernel : checked.tree->kernels) {
      KernelInfo info = checkKernel(unit, kernel);
      if (isOwn(unit, kernel)) checked.kernels.push_back(std::move(info));
    }
    const bool servesImports = !unit.file.funcs.empty() || !unit.file.constants.empty();
    if (checked.kernels.empty() && !servesImports && unit.reporter.errorCount() == 0) {
      unit.reporter.error("no-kernel", {}, "the file holds no kernel")
          .hint("a kernel looks like `(float32[n] y) << [i in n] << (float32[n] x): y(i) = x(i);`");
    }
  } catch (const Abandoned&) {
    return std::nullopt;
  }
  if (unit.reporter.errorCount() != 0) return std::nullopt;
  listItems(checked);
  return checked;
}

std::optional<ir::Kernel> lower(const CheckedFile& checked, std::size_t kernel,
                                const Instance& instance, Diagnostics& diagnostics,
                                Companions* companions) {
  return inOwnUnit(checked, checked.tree->kernels.at(kernel), diagnostics, [&](Unit& unit) {
    ir::Kernel result = walk(unit, checked, kernel, instance);
    if (companions != nullptr && unit.reporter.errorCount() == 0)
      *companions = {lowerCallees(checked, unit), unit.updates.plainInSharedGroups()};
    return result;
  });
}

std::optional<ir::Kernel> lowerAccumulating(const CheckedFile& checked, std::size_t kernel,
                                            const Instance& instance,
                                            const SourceOffsets& updates) {
  Diagnostics ignored;
  return inOwnUnit(checked, checked.tree->kernels.at(kernel), ignored, [&](Unit& unit) {
    unit.updates.accumulating = updates;
    return walk(unit, checked, kernel, instance);
  });
}

std::string printTree(const CheckedFile& checked) { return syntax::print(*checked.tree); }

}  // namespace ndk::sema
