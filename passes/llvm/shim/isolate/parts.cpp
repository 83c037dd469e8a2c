// Divides a module into parts, each of which becomes an object of its own.
#include "isolate.h"

#include "llvm/ADT/IntEqClasses.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

namespace passdag::isolate {

// The cluster of the variables, and of whatever cannot be parted from the lists of constructors.
constexpr size_t DataCluster = 0;
// That of the globals for which no code is generated.
constexpr size_t NoCluster = SIZE_MAX;

void prepareParts(Original &O) {
  SmallVector<GlobalValue *> Retained;
  collectUsedGlobalVariables(O.M, Retained, false);
  O.Retained.insert_range(Retained);
  DenseMap<const DIGlobalVariableExpression *, GlobalVariable *> Holders;
  for (GlobalVariable &V : O.M.globals()) {
    SmallVector<DIGlobalVariableExpression *, 1> Expressions;
    V.getDebugInfo(Expressions);
    for (auto *Expression : Expressions) {
      Holders[Expression] = &V;
      O.Variables[Expression->getVariable()].push_back({nullptr, Expression, &V});
    }
  }
  for (const DICompileUnit *Unit : O.M.debug_compile_units())
    for (DIGlobalVariableExpression *Expression : Unit->getGlobalVariables()) {
      const DIGlobalVariable *Variable = Expression->getVariable();
      auto &All = O.Variables[Variable];
      if (!Holders.contains(Expression))
        All.push_back({Unit, Expression, nullptr});
      for (Original::Described &Each : All)
        Each.Unit = Unit;
      if (auto *Scope = dyn_cast_or_null<DILocalScope>(Variable->getScope()))
        O.Statics[Scope->getSubprogram()].push_back(Variable);
    }
}

// For each global, a number that it shares with those that must be in the same object.
std::vector<size_t> inseparable(const Original &O) {
  DenseMap<const Value *, unsigned> Numbers;
  for (const GlobalValue *G : O.Globals)
    if (!G->isDeclarationForLinker() && G->getName() != "llvm.used" && G->getName() != "llvm.compiler.used")
      Numbers.try_emplace(G, Numbers.size() + 1);
  IntEqClasses Classes(Numbers.size() + 1);
  auto Join = [&](const Value *A, const Value *B) {
    if (Numbers.contains(A) && Numbers.contains(B))
      Classes.join(Numbers[A], Numbers[B]);
  };
  for (const GlobalValue *G : O.Globals) {
    if (!Numbers.contains(G))
      continue;
    if (const Comdat *Group = G->getComdat()) {
      Join(G, *Group->getUsers().begin());
      Join(G, O.M.getNamedValue(Group->getName()));
    }
    if (auto *F = dyn_cast<Function>(G))
      for (GlobalVariable *Table : labelTables(*F))
        Join(F, Table);
    if (auto *Object = dyn_cast<GlobalObject>(G))
      if (MDNode *Partner = Object->getMetadata(LLVMContext::MD_associated))
        if (auto *Wrapper = dyn_cast_or_null<ValueAsMetadata>(Partner->getOperand(0)))
          Join(G, Wrapper->getValue()->stripPointerCasts());
    if (auto *Resolved = dyn_cast<GlobalIFunc>(G))
      Join(G, Resolved->getResolver()->stripPointerCasts());
    if (auto *Alias = dyn_cast<GlobalAlias>(G)) {
      Join(G, Alias->getAliaseeObject());
      Join(G, Alias->getAliasee()->stripInBoundsOffsets());
      // Seen as a declaration, it would be taken for another variable than the one that it names.
      SmallSetVector<const Value *, 8> Reached;
      if (isa_and_nonnull<GlobalVariable>(Alias->getAliaseeObject()))
        Reached.insert(G);
      for (size_t I = 0; I < Reached.size(); ++I)
        for (const User *Reader : Reached[I]->users())
          if (auto *Use = dyn_cast<Instruction>(Reader))
            Join(G, Use->getFunction());
          else if (!isa<GlobalValue>(Reader))
            Reached.insert(Reader);
    }
    // A constructor is left out where the variable that it is for has no definition.
    if (G->hasAppendingLinkage()) {
      Classes.join(Numbers[G], DataCluster);
      if (G->getName() == "llvm.global_ctors" || G->getName() == "llvm.global_dtors")
        for (const Value *Entry : cast<GlobalVariable>(G)->getInitializer()->operands())
          if (auto *Fields = dyn_cast<ConstantStruct>(Entry); Fields && Fields->getNumOperands() > 2)
            Join(G, Fields->getOperand(2)->stripPointerCasts());
    }
  }
  std::vector<size_t> Clusters;
  for (const GlobalValue *G : O.Globals)
    Clusters.push_back(Numbers.contains(G) ? Classes.findLeader(Numbers[G]) : NoCluster);
  return Clusters;
}

// Each part has a compile unit of its own. That of the data lists what belongs to no function.
// Another lists the static variables that its code can see, so that a debugger looks no further.
static void describe(Original &O, Writer &Piece, bool IsData) {
  LLVMContext &Context = O.M.getContext();
  SetVector<const DIGlobalVariable *> Chosen;
  if (IsData) {
    for (const DICompileUnit *Unit : O.M.debug_compile_units())
      Piece.metadata(Unit);
    for (auto &[Variable, All] : O.Variables)
      if (!isa_and_nonnull<DILocalScope>(Variable->getScope()))
        Chosen.insert(Variable);
  }
  for (auto [Used, Calls] : to_vector(Piece.Uses)) {
    auto *F = dyn_cast<Function>(Used);
    if (F && Calls && F->getSubprogram() && !Piece.Functions.contains(F)) {
      if (F->isDeclaration())
        Piece.attachments(*F, {{LLVMContext::MD_dbg, F->getSubprogram()}});
      else
        Piece.callee(*F);
    }
    SmallVector<DIGlobalVariableExpression *, 1> Expressions;
    if (auto *V = dyn_cast<GlobalVariable>(Used); V && V->hasLocalLinkage() && !IsData)
      V->getDebugInfo(Expressions);
    for (auto *Expression : Expressions)
      if (!Expression->getVariable()->getName().empty() &&
          !isa_and_nonnull<DILocalScope>(Expression->getVariable()->getScope()))
        Chosen.insert(Expression->getVariable());
  }
  Piece.fillShells();
  for (const DISubprogram *Subprogram : Piece.Subprograms)
    Chosen.insert_range(O.Statics.lookup(Subprogram));

  DenseMap<const DICompileUnit *, SmallVector<Metadata *>> Listed;
  for (const DIGlobalVariable *Variable : Chosen)
    for (const Original::Described &Each : O.Variables[Variable]) {
      if (Each.Variable)
        Piece.attachments(*Each.Variable, {{LLVMContext::MD_dbg, Each.Expression}});
      Piece.metadata(Each.Unit);
      Listed[Each.Unit].push_back(Each.Expression);
    }
  Piece.fillShells();
  for (size_t I = 0; I < Piece.Units.size(); ++I) {
    const DICompileUnit &Unit = *Piece.Units[I];
    SmallVector<Metadata *> Operands(Unit.op_begin(), Unit.op_end()), Retained, Imports;
    enum { EnumsAt = 4, RetainedAt, GlobalsAt, ImportsAt, MacrosAt };
    Operands[GlobalsAt] = MDTuple::get(Context, Listed[&Unit]);
    if (IsData) {
      append_range(Retained, Unit.getRetainedTypes());
      append_range(Retained, O.Classes.takeVector());
      Operands[RetainedAt] = MDTuple::get(Context, Retained);
    } else {
      for (DIImportedEntity *Import : Unit.getImportedEntities())
        if (Import->getTag() == dwarf::DW_TAG_imported_module)
          Imports.push_back(Import);
      Operands[EnumsAt] = Operands[RetainedAt] = nullptr;
      Operands[ImportsAt] = MDTuple::get(Context, Imports);
    }
    Piece.fill(Unit, Operands);
    Piece.fillShells();
  }
}

// All that the object of some globals is made from, but for the headers. The data comes last.
extern "C" bool passdag_original_part(Original *O, const size_t *Places, size_t Count, bool IsData,
                                      Sink Out, Sink Reason) {
  SmallVector<GlobalValue *> Chosen;
  SmallVector<const MDNode *> Retained;
  Writer Piece(O->M.getContext());
  Piece.Named = &O->Named;
  Piece.Declared = IsData ? nullptr : &O->Classes;
  for (size_t Place : ArrayRef(Places, Count)) {
    GlobalValue *G = Chosen.emplace_back(O->Globals[Place]);
    if (O->Retained.contains(G))
      Retained.push_back(MDTuple::get(G->getContext(), ValueAsMetadata::get(G)));
    if (auto *V = dyn_cast<GlobalVariable>(G); V && V->hasMetadata(LLVMContext::MD_associated))
      Piece.attachments(*V, {{LLVMContext::MD_associated, V->getMetadata(LLVMContext::MD_associated)}});
  }
  Piece.bodies(Chosen);
  Piece.named("passdag.retained", Retained);
  if (IsData) {
    Piece.assembly(O->M);
    for (const NamedMDNode &List : O->M.named_metadata())
      if (!is_contained({"llvm.module.flags", "llvm.errno.tbaa", "llvm.dbg.cu"}, List.getName()))
        Piece.named(List.getName(), SmallVector<const MDNode *>(List.operands()));
  }
  describe(*O, Piece, IsData);
  Out.Write(Out.Context, Text::of(Piece.finish(PieceKind::Body, "")));
  return Piece.Refusal.empty() || Reason.fail(Piece.Refusal);
}

} // namespace passdag::isolate
