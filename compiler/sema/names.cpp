#include <algorithm>

#include "compiler/sema/lowering.h"

namespace ndk::sema {

Lowering::Lowering(Unit& unit, ir::Kernel& kernel)
    : unit_(unit),
      reporter_(unit.reporter),
      context_(*unit.context),
      kernel_(kernel),
      out_(kernel),
      budget_(reporter_, context_, out_),
      scopes_(unit) {
  kernel.context = unit.context;
}

Value Lowering::nameValue(const Node& node) {
  const Symbol* symbol = scopes_.find(node.word.text);
  if (symbol == nullptr) {
    const Value literal = namedLiteral(node.word.text, context_);
    if (literal && !unit_.funcs.contains(node.word.text)) return literal;
  } else if (symbol->kind == Symbol::Kind::Invalid) {
    return {};
  } else if (symbol->kind == Symbol::Kind::Value) {
    return symbol->value;
  } else if (symbol->kind == Symbol::Kind::Place) {
    return places_.read(symbol->place);
  } else if (symbol->kind == Symbol::Kind::Array && symbol->array->isScalar()) {
    return places_.read(element(node, {&node}));
  }
  refuseAsValue(node);
  return {};
}

void Lowering::refuseAsValue(const Node& node) {
  const std::string_view name = node.word.text;
  const Symbol* symbol = scopes_.find(name);
  const auto refuse = [&](std::string_view what) -> Diagnostic& {
    return reporter_.error("not-a-value", node.range, "`{}` is {}, not a value", name, what);
  };
  if (symbol != nullptr && symbol->kind == Symbol::Kind::Array) {
    scopes_.noteDeclaration(refuse("an array"), name)
        .hint(fmt::format("the body works on one element at a time: write `{}({})`", name,
                          symbol->array->hasLeading ? "..." : "i"));
  } else if (symbol != nullptr || syntax::builtinType(name)) {
    refuse("a type");
  } else if (unit_.funcs.contains(name) || findBuiltin(name) != nullptr) {
    refuse("a function");
  } else {
    scopes_.reportUnknown(node.word);
  }
}

}  // namespace ndk::sema
