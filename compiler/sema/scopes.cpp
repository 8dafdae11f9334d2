#include "compiler/sema/scopes.h"

#include <algorithm>
#include <set>

#include "compiler/ir/traverse.h"
#include "compiler/sema/hints.h"

namespace ndk::sema {

Scopes::Guard::Guard(Scopes& scopes, Kind kind) : owner_(scopes), outerFirst_(scopes.first_) {
  if (kind == Kind::Func) owner_.first_ = owner_.scopes_.size();
  owner_.scopes_.emplace_back();
}

Scopes::Guard::~Guard() {
  owner_.scopes_.pop_back();
  owner_.first_ = outerFirst_;
}

void Scopes::declare(const syntax::Name& name, Symbol symbol) {
  symbol.declaration = name.range;
  const Symbol* outer = find(name.text);
  const bool hidesGeneric = outer != nullptr && outer->kind == Symbol::Kind::Generic;
  if (!hidesGeneric && scopes_.back().emplace(name.text, std::move(symbol)).second) return;
  reporter_.error("redefinition", name.range, "`{}` is already {}", name.text, outer->role)
      .note(outer->declaration, "declared here");
  // Uses may mean either declaration, so nothing more is said of them.
  if (!hidesGeneric) scopes_.back()[name.text].kind = Symbol::Kind::Invalid;
}

const Symbol* Scopes::find(std::string_view name) const {
  for (std::size_t k = scopes_.size(); k-- > first_;) {
    if (const auto found = scopes_[k].find(name); found != scopes_[k].end()) return &found->second;
  }
  return unit_.constants.find(name);
}

const Symbol* Scopes::find(const syntax::Expr& node) const {
  return node.kind == syntax::ExprKind::Name ? find(node.word.text) : nullptr;
}

std::shared_ptr<const ArrayView> Scopes::arrayNamed(const syntax::Expr& node) const {
  const Symbol* symbol = find(node);
  return symbol != nullptr && symbol->kind == Symbol::Kind::Array ? symbol->array : nullptr;
}

int Scopes::bareAxis(const syntax::Expr& node) const {
  const Symbol* symbol = find(node);
  return symbol == nullptr ? -1 : symbol->axis;
}

MaybeType Scopes::typeNamed(const syntax::Name& name) {
  if (const MaybeType builtin = syntax::builtinType(name.text)) return builtin;
  const Symbol* symbol = find(name.text);
  if (symbol != nullptr && symbol->kind == Symbol::Kind::Generic) return symbol->type;
  if (symbol != nullptr && symbol->kind == Symbol::Kind::Function) {
    reporter_.error("unknown-type", name.range, "`{}` stands for a function here, not for a type",
                    name.text);
    return std::nullopt;
  }
  std::vector<std::string_view> generics;
  for (const auto& [text, known] : scopes_[first_]) {
    if (known.kind == Symbol::Kind::Generic) generics.push_back(text);
  }
  std::ranges::sort(generics);
  reportUnknownType(name, std::move(generics), reporter_);
  return std::nullopt;
}

void Scopes::reportUnknown(const syntax::Name& name, bool mayBeLocal) {
  if (!unknownNames_.insert(name.text).second) return;
  const auto& constants = unit_.file.constants;
  const auto isNamed = [&](const auto& item) {
    return item.name.text == name.text && unit_.source.sees(name.text, item.name.text);
  };
  if (const auto later = std::ranges::find_if(constants, isNamed); later != constants.end()) {
    reporter_.error("unknown-name", name.range, "`{}` is used before its definition", name.text)
        .note(later->name.range, "defined here");
  } else if (std::ranges::any_of(unit_.file.kernels, isNamed)) {
    reporter_.error("not-a-value", name.range, "`{}` is a kernel, not a value", name.text);
  } else {
    std::vector<std::string_view> known;
    for (std::size_t k = first_; k < scopes_.size(); ++k) {
      for (const auto& entry : scopes_[k]) known.push_back(entry.first);
    }
    for (const auto& entry : unit_.constants.all()) known.push_back(entry.first);
    for (const auto& entry : unit_.funcs.all()) known.push_back(entry.first);
    if (const auto unseen = std::ranges::find(known, name.text); unseen != known.end()) {
      const auto offset = static_cast<std::uint32_t>(unseen->data() - unit_.source.text().data());
      reporter_
          .error("unknown-name", name.range, "`{}` is in a file that this one does not import",
                 name.text)
          .note({offset, offset}, "defined here");
      return;
    }
    reportUnknownName(name, mayBeLocal, std::move(known), reporter_);
  }
}

Diagnostic& Scopes::noteDeclaration(Diagnostic& diagnostic, std::string_view name) const {
  const Symbol* symbol = find(name);
  if (symbol == nullptr) return diagnostic;
  return diagnostic.note(symbol->declaration, fmt::format("`{}` is declared here", name));
}

bool mayChange(const Scopes& scopes, const syntax::Expr& node, const Names& written) {
  if (written.empty()) return false;
  // A func's references can give one variable or array several names.
  ir::ExprSet variables;
  std::set<ir::ArrayId> arrays;
  const auto arrayOf = [](const Symbol& symbol) {
    return symbol.array ? symbol.array.get() : symbol.place.array.get();
  };
  for (const std::string_view name : written) {
    const Symbol* symbol = scopes.find(name);
    if (symbol == nullptr) continue;
    if (symbol->place.variable) variables.insert(symbol->place.variable);
    if (const ArrayView* array = arrayOf(*symbol)) arrays.insert(array->id);
  }
  Names mentioned;
  collectMentions(node, mentioned);
  return std::ranges::any_of(mentioned, [&](std::string_view name) {
    const Symbol* symbol = scopes.find(name);
    if (symbol == nullptr) return false;
    const ArrayView* array = arrayOf(*symbol);
    return (symbol->place.variable && variables.contains(symbol->place.variable)) ||
           (array != nullptr && arrays.contains(array->id));
  });
}

}  // namespace ndk::sema
