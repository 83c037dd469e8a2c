// Copies one function into a module of its own.
#include "shim.h"

#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Transforms/Utils/Cloning.h"

namespace passdag {

// The constants and globals that `F` reaches without entering another function.
static SmallPtrSet<const Value *, 32> reachedFrom(const Function &F) {
  SmallPtrSet<const Value *, 32> Reached{&F};
  SmallVector<const User *> Pending;
  for (const Instruction &I : instructions(F))
    Pending.push_back(&I);
  while (!Pending.empty())
    for (const Value *Operand : Pending.pop_back_val()->operands())
      if (isa<Constant>(Operand) && !isa<Function, GlobalAlias, GlobalIFunc>(Operand) &&
          Reached.insert(Operand).second)
        Pending.push_back(cast<User>(Operand));
  return Reached;
}

// Cloning loses the order of uses, and passes depend on it.
static void copyUseOrder(const Value &V, const ValueToValueMapTy &Copies) {
  DenseMap<const Use *, unsigned> Places;
  for (const Use &U : V.uses())
    if (auto *Copy = dyn_cast_or_null<Instruction>(Copies.lookup(U.getUser())))
      Places.try_emplace(&Copy->getOperandUse(U.getOperandNo()), Places.size());
  Copies.lookup(&V)->sortUseList(
      [&](const Use &A, const Use &B) { return Places.lookup(&A) < Places.lookup(&B); });
}

extern "C" void passdag_extract_function(Function *F, Sink Out) {
  auto Reached = reachedFrom(*F);
  ValueToValueMapTy Copies;
  std::unique_ptr<Module> Copy =
      CloneModule(*F->getParent(), Copies, [&](const GlobalValue *G) { return Reached.count(G); });
  for (const Argument &A : F->args())
    copyUseOrder(A, Copies);
  for (const BasicBlock &Block : *F) {
    copyUseOrder(Block, Copies);
    for (const Instruction &I : Block)
      copyUseOrder(I, Copies);
  }

  // A C library function stays, since a pass that adds a call to it would use this declaration.
  SmallVector<GlobalObject *> Unused;
  TargetLibraryInfoImpl Library(Copy->getTargetTriple());
  LibFunc Known;
  for (GlobalObject &G : Copy->global_objects())
    if (G.isDeclaration() && G.use_empty() && !Library.getLibFunc(G.getName(), Known))
      Unused.push_back(&G);
  for (GlobalObject *G : Unused)
    G->eraseFromParent();
  // An ifunc needs the body of its resolver, so a plain declaration takes its place.
  for (GlobalIFunc &Resolved : make_early_inc_range(Copy->ifuncs())) {
    if (!Resolved.use_empty()) {
      auto *Signature = dyn_cast<FunctionType>(Resolved.getValueType());
      if (!Signature)
        Signature = FunctionType::get(Type::getVoidTy(F->getContext()), false);
      Function *Declared =
          Function::Create(Signature, GlobalValue::ExternalLinkage,
                           Resolved.getAddressSpace(), "", Copy.get());
      Declared->takeName(&Resolved);
      Resolved.replaceAllUsesWith(Declared);
    }
    Resolved.eraseFromParent();
  }
  Copy->setModuleInlineAsm("");

  SinkStream Stream(Out);
  Stream.SetUnbuffered();
  WriteBitcodeToFile(*Copy, Stream, true);
}

} // namespace passdag
