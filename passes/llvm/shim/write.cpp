// Writes text, bitcode, assembly and objects.
#include "shim.h"

#include "llvm/Analysis/RuntimeLibcallInfo.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/Transforms/Utils/Cloning.h"

namespace passdag {

extern "C" void passdag_print(Session *S, Function *F, bool KeepUseOrder, Sink Out) {
  SinkStream Stream(Out);
  if (F)
    return F->print(Stream);
  // As in `opt`, declarations that only the old form of debug information used are left out.
  S->M->removeDebugIntrinsicDeclarations();
  S->M->print(Stream, nullptr, KeepUseOrder);
}

// Later passes walk use lists, so a copy that loses their order can optimize differently.
extern "C" void passdag_write_bitcode(Session *S, Sink Out) {
  SinkStream Stream(Out);
  Stream.SetUnbuffered();
  S->M->removeDebugIntrinsicDeclarations();
  WriteBitcodeToFile(*S->M, Stream, true);
  forgiveSymbolTableErrors(*S);
}

// Code generation walks use lists too, and a plain clone has them in another order.
std::unique_ptr<Module> exactCopy(const Module &M) {
  ValueToValueMapTy Copies;
  std::unique_ptr<Module> Copy = CloneModule(M, Copies);
  for (const auto &[Old, New] : Copies) {
    if (!New || New == Old || !Old->hasUseList() || !Old->hasNUsesOrMore(2))
      continue;
    SmallDenseMap<const Use *, unsigned, 16> Ranks;
    for (const Use &U : Old->uses()) {
      auto *Reader = dyn_cast_or_null<User>(static_cast<Value *>(Copies.lookup(U.getUser())));
      if (Reader && U.getOperandNo() < Reader->getNumOperands())
        Ranks.try_emplace(&Reader->getOperandUse(U.getOperandNo()), Ranks.size());
    }
    New->sortUseList([&](const Use &A, const Use &B) { return Ranks.lookup(&A) < Ranks.lookup(&B); });
  }
  return Copy;
}

extern "C" bool passdag_write_code(Session *S, bool Object, Sink Out, Sink Error) {
  if (S->Only || (!S->Own && !S->Builder->TM))
    return Error.fail("the host generates the code of what it lent");
  // Code generation rewrites the IR, which the caller may go on using.
  std::unique_ptr<Module> Copy = exactCopy(*S->M);
  if (!Copy->getTargetTriple().getArch())
    Copy->setTargetTriple(Triple(sys::getDefaultTargetTriple()));
  CodegenOptionScope OwnOptions(*Copy);
  const Triple &TT = Copy->getTargetTriple();
  // A host's machine has all the settings of the host's own command.
  std::unique_ptr<TargetMachine> Created;
  if (S->Own)
    if (auto Failure = machineForCode(*S, *Copy).moveInto(Created))
      return Error.fail(toString(std::move(Failure)));
  TargetMachine &Machine = Created ? *Created : *S->Builder->TM;
  if (auto Failure = adoptLayout(*S, *Copy, Machine))
    return Error.fail(toString(std::move(Failure)));
  S->RunningPass = "";

  SmallString<0> Bytes;
  raw_svector_ostream Stream(Bytes);
  {
    const TargetOptions &Options = Machine.Options;
    legacy::PassManager Passes;
    Passes.add(new TargetLibraryInfoWrapperPass(TargetLibraryInfoImpl(TT, Options.VecLib)));
    Passes.add(new RuntimeLibraryInfoWrapper(TT, Options.ExceptionModel, Options.FloatABIType,
                                             Options.EABIVersion, Options.MCOptions.ABIName,
                                             Options.VecLib));
    auto Kind = Object ? CodeGenFileType::ObjectFile : CodeGenFileType::AssemblyFile;
    if (Machine.addPassesToEmitFile(Passes, Stream, nullptr, Kind))
      return Error.fail("the target `" + TT.str() + "` cannot write this kind of file");
    Passes.run(*Copy);
  }
  if (!S->succeeded(Error))
    return false;
  Out.Write(Out.Context, Text::of(Bytes));
  return true;
}

} // namespace passdag
