#include <algorithm>

#include "compiler/sema/hints.h"
#include "compiler/sema/lowering.h"

namespace ndk::sema {

Lowering::Lowering(Unit& unit, ir::Kernel& kernel)
    : unit_(unit),
      reporter_(unit.reporter),
      context_(*unit.context),
      kernel_(kernel),
      out_(kernel),
      budget_(reporter_, context_, out_) {
  kernel.context = unit.context;
}

Lowering::Scoped::Scoped(Lowering& lowering)
    : frame_(*lowering.frame_), hoisted_(std::exchange(frame_.hoisted, nullptr)) {
  frame_.scopes.emplace_back();
}

Lowering::Scoped::~Scoped() {
  frame_.scopes.pop_back();
  frame_.hoisted = hoisted_;
}

void Lowering::declare(const syntax::Name& name, Symbol symbol) {
  symbol.declaration = name.range;
  const Symbol* outer = find(name.text);
  const bool hidesGeneric = outer != nullptr && outer->kind == Symbol::Kind::Generic;
  if (!hidesGeneric && frame_->scopes.back().emplace(name.text, std::move(symbol)).second) return;
  reporter_.error("redefinition", name.range, "`{}` is already {}", name.text, outer->role)
      .note(outer->declaration, "declared here");
  // Uses may mean either declaration, so nothing more is said of them.
  if (!hidesGeneric) frame_->scopes.back()[name.text].kind = Symbol::Kind::Invalid;
}

const Symbol* Lowering::find(std::string_view name) const {
  for (auto scope = frame_->scopes.rbegin(); scope != frame_->scopes.rend(); ++scope) {
    if (const auto found = scope->find(name); found != scope->end()) return &found->second;
  }
  const auto found = unit_.constants.find(name);
  return found == unit_.constants.end() ? nullptr : &found->second;
}

MaybeType Lowering::typeNamed(const syntax::Name& name) {
  if (const MaybeType builtin = syntax::builtinType(name.text)) return builtin;
  const Symbol* symbol = find(name.text);
  if (symbol != nullptr && symbol->kind == Symbol::Kind::Generic) return symbol->type;
  std::vector<std::string_view> generics;
  for (const auto& [text, known] : frame_->scopes.front()) {
    if (known.kind == Symbol::Kind::Generic) generics.push_back(text);
  }
  std::ranges::sort(generics);
  reportUnknownType(name, std::move(generics), reporter_);
  return std::nullopt;
}

void Lowering::reportUnknown(const syntax::Name& name) {
  if (!unknownNames_.insert(name.text).second) return;
  const auto& constants = unit_.file.constants;
  const auto isNamed = [&](const auto& item) { return item.name.text == name.text; };
  if (const auto later = std::ranges::find_if(constants, isNamed); later != constants.end()) {
    reporter_.error("unknown-name", name.range, "`{}` is used before its definition", name.text)
        .note(later->name.range, "defined here");
  } else if (std::ranges::any_of(unit_.file.kernels, isNamed)) {
    reporter_
        .error("not-callable", name.range, "`{}` is a kernel, which only the host can call",
               name.text)
        .hint("move the code that they share into a `func`");
  } else {
    std::vector<std::string_view> known;
    for (const Scope& scope : frame_->scopes) {
      for (const auto& entry : scope) known.push_back(entry.first);
    }
    for (const auto& entry : unit_.constants) known.push_back(entry.first);
    for (const auto& entry : unit_.funcs) known.push_back(entry.first);
    reportUnknownName(name, std::move(known), reporter_);
  }
}

Diagnostic& Lowering::noteDeclaration(Diagnostic& diagnostic, std::string_view name) const {
  const Symbol* symbol = find(name);
  if (symbol == nullptr) return diagnostic;
  return diagnostic.note(symbol->declaration, fmt::format("`{}` is declared here", name));
}

Value Lowering::nameValue(const Node& node) {
  const Symbol* symbol = find(node.word.text);
  if (symbol == nullptr) {
    const Value literal = namedLiteral(node.word.text, context_);
    if (literal && !unit_.funcs.contains(node.word.text)) return literal;
  } else if (symbol->kind == Symbol::Kind::Invalid) {
    return {};
  } else if (symbol->kind == Symbol::Kind::Value) {
    return symbol->value;
  } else if (symbol->kind == Symbol::Kind::Place) {
    return read(symbol->place);
  } else if (symbol->kind == Symbol::Kind::Array && symbol->array->isScalar()) {
    return read(element(node, {&node}));
  }
  refuseAsValue(node);
  return {};
}

void Lowering::refuseAsValue(const Node& node) {
  const std::string_view name = node.word.text;
  const Symbol* symbol = find(name);
  const auto refuse = [&](std::string_view what) -> Diagnostic& {
    return reporter_.error("not-a-value", node.range, "`{}` is {}, not a value", name, what);
  };
  if (symbol != nullptr && symbol->kind == Symbol::Kind::Array) {
    noteDeclaration(refuse("an array"), name)
        .hint(fmt::format("the body works on one element at a time: write `{}({})`", name,
                          symbol->array->hasLeading ? "..." : "i"));
  } else if (symbol != nullptr || syntax::builtinType(name)) {
    refuse("a type");
  } else if (unit_.funcs.contains(name) || findBuiltin(name) != nullptr) {
    refuse("a function");
  } else {
    reportUnknown(node.word);
  }
}

bool Lowering::isUndecided(Expr expr) const {
  if (undecided_.empty() || expr.op() == ir::Op::Constant) return false;
  return !ir::anyNode(expr, [&](Expr node) {
    return node.operands().empty() && node.op() != ir::Op::Constant && !undecided_.contains(node);
  });
}

const Names& Lowering::writesOf(const syntax::Stmt& stmt) {
  const auto [entry, isNew] = writes_.try_emplace(&stmt);
  Names& names = entry->second;
  if (!isNew) return names;
  collectWrites(stmt, unit_.funcs, names);
  for (const syntax::Stmt* child : stmt.children) {
    if (child->children.empty()) {
      collectWrites(*child, unit_.funcs, names);
    } else {
      const Names& inner = writesOf(*child);
      names.insert(inner.begin(), inner.end());
    }
  }
  return names;
}

bool Lowering::mayChange(const Node& node, const Names& written) const {
  if (written.empty()) return false;
  // A func's references can give one variable or array several names.
  ir::ExprSet variables;
  std::set<ir::ArrayId> arrays;
  const auto arrayOf = [](const Symbol& symbol) {
    return symbol.array ? symbol.array.get() : symbol.place.array.get();
  };
  for (const std::string_view name : written) {
    const Symbol* symbol = find(name);
    if (symbol == nullptr) continue;
    if (symbol->place.variable) variables.insert(symbol->place.variable);
    if (const ArrayView* array = arrayOf(*symbol)) arrays.insert(array->id);
  }
  Names mentioned;
  collectMentions(node, mentioned);
  return std::ranges::any_of(mentioned, [&](std::string_view name) {
    const Symbol* symbol = find(name);
    if (symbol == nullptr) return false;
    const ArrayView* array = arrayOf(*symbol);
    return (symbol->place.variable && variables.contains(symbol->place.variable)) ||
           (array != nullptr && arrays.contains(array->id));
  });
}

}  // namespace ndk::sema
