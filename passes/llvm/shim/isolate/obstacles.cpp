// Finds what would make isolated jobs give a wrong result, or lose something that was asked for.
#include "isolate.h"

#include "llvm/Analysis/InlineAdvisor.h"
#include "llvm/IR/OptBisect.h"
#include "llvm/Pass.h"

namespace passdag::isolate {
namespace {

const Function *used(const Module &M, std::initializer_list<StringRef> Prefixes) {
  for (const Function &F : M)
    if (F.isIntrinsic() && !F.use_empty())
      for (StringRef Prefix : Prefixes)
        if (F.getName().starts_with(Prefix))
          return &F;
  return nullptr;
}

// One of LLVM's options that prints, counts or stops as passes run.
std::string watchingOption() {
  std::string First;
  for (auto &[Name, Option] : cl::getRegisteredOptions())
    if (Option->getNumOccurrences() && (First.empty() || Name < First))
      for (StringRef Part : {"print-", "debug-counter", "debug-pass", "debugify", "view-", "dot-", "stats",
                             "time-", "opt-bisect", "opt-disable", "start-", "stop-", "-replay"})
        if (Name.starts_with(Part) || (Part[0] == '-' && Name.contains(Part)))
          First = Name.str();
  return First;
}

std::string toAnyJob(const Original &O) {
  LLVMContext &Context = O.M.getContext();
  if (O.S.Only || !O.S.MAM)
    return "the host lent only one function";
  if (!O.Machine)
    return "the module names no target";
  if (Context.getLLVMRemarkStreamer() || Context.getDiagnosticsHotnessRequested())
    return "remarks are recorded in a file, or with their hotness";
  if (std::string Option = watchingOption(); !Option.empty())
    return "LLVM's option -" + Option + " follows the passes as they run";
  if (TimePassesIsEnabled)
    return "LLVM times its passes";
  if (O.M.getNamedMetadata("llvm.pseudo_probe_desc"))
    return "the module has pseudo-probes";
  // These tie a function to metadata or to a frame elsewhere in the module.
  if (auto *F = used(O.M, {"llvm.type.test", "llvm.public.type.test", "llvm.type.checked.load",
                           "llvm.localrecover", "llvm.instrprof."}))
    return "the module calls `" + F->getName().str() + "`";
  for (const GlobalValue &G : O.M.global_values())
    if (!G.hasName() && !G.hasLocalLinkage())
      return "a global that is not local has no name";
  return "";
}

std::string toInlining(Original &O) {
  for (const Function &F : O.M)
    if (F.isPresplitCoroutine())
      return "`" + F.getName().str() + "` is a coroutine, which the inliner's walk splits";
  if (O.M.getModuleFlag("openmp"))
    return "the inliner's walk optimizes OpenMP across functions";
  if (O.M.getProfileSummary(false))
    return "inlining changes the counts in the callee's profile";
  auto *Analysis = O.S.MAM->getCachedResult<InlineAdvisorAnalysis>(O.M);
  auto *Advisor = Analysis ? Analysis->getAdvisor() : nullptr;
  if (!Advisor || typeid(*Advisor) != typeid(DefaultInlineAdvisor))
    return "the inliner does not have LLVM's usual advisor";
  O.Inlining = static_cast<DefaultInlineAdvisor *>(Advisor)->Params;
  return "";
}

// Whether assembly may define a name, or set a mode, that other assembly or code relies on.
bool reachesOut(StringRef Code, bool IsAtFileLevel) {
  static const StringSet<> Harmless = {
      ".2byte", ".4byte", ".8byte", ".align", ".ascii", ".asciz", ".balign", ".byte", ".endr", ".fill",
      ".int", ".long", ".nops", ".p2align", ".popsection", ".previous", ".pushsection", ".quad",
      ".rept", ".short", ".skip", ".string", ".word", ".zero"};
  while (!Code.empty()) {
    StringRef Statement = Code.take_front(Code.find_first_of("\n;"));
    Code = Code.substr(Statement.size() + 1);
    for (Statement = Statement.trim(); !Statement.empty();) {
      std::string Word = Statement.take_until([](char C) { return isSpace(C) || C == ':' || C == '='; }).str();
      StringRef Rest = Statement.drop_front(Word.size()).ltrim();
      // libstdc++'s <iostream> has such a line, which only asks the linker for a symbol.
      if (IsAtFileLevel) {
        if (Word != ".globl" || !Rest.starts_with("_ZSt"))
          return true;
        break;
      }
      // This is how IR spells the `%=` that makes a label unique.
      if (StringRef(Word).ends_with("${") && Rest.consume_front(":uid}")) {
        Rest = Rest.drop_while([](char C) { return isAlnum(C) || C == '_'; }).ltrim();
        Word = "0";
      }
      if (Rest.consume_front(":")) {
        if (!all_of(Word, isDigit))
          return true;
        Statement = Rest.ltrim();
        continue;
      }
      bool IsDirective = Word[0] == '.' && !StringRef(Word).starts_with(".cfi_");
      if (Rest.starts_with("=") || (IsDirective && !Harmless.contains(Word)))
        return true;
      break;
    }
  }
  return false;
}

std::string toParts(const Original &O) {
  const TargetMachine &Machine = *O.Machine;
  const TargetOptions &Options = Machine.Options;
  const Triple &TT = Machine.getTargetTriple();
  if (TT.getArch() != Triple::x86_64 || !TT.isOSBinFormatELF() || TT.isX32())
    return "objects are joined only for x86-64 ELF";
  if (O.M.getDataLayout() != Machine.createDataLayout())
    return "the module's data layout is not the target's";
  if (Machine.getCodeModel() != CodeModel::Small && Machine.getCodeModel() != CodeModel::Kernel)
    return "the code model is not the small one";
  if (!Options.MCOptions.SplitDwarfFile.empty() ||
      Options.MCOptions.CompressDebugSections != DebugCompressionType::None)
    return "debug information is split or compressed";
  if (Options.EmulatedTLS || Options.EnableIPRA ||
      (Options.EnableMachineOutliner && Options.SupportsDefaultOutlining) ||
      Options.EnableStaticDataPartitioning || Options.BBSections != BasicBlockSection::None ||
      Options.EmitCallGraphSection || Options.MCOptions.Crel || Options.MCOptions.EmitSFrameUnwind ||
      !Options.StackUsageOutput.empty() || isGiven("enable-machine-outliner") ||
      isGiven("enable-ipra") || isGiven("enable-global-merge-func"))
    return "a flag of code generation concerns the whole object";
  if (O.M.getNamedMetadata("passdag.codegen"))
    return "the module carries options for code generation, which hold for the whole process";
  if (O.M.getModuleFlag("CG Profile") || O.M.getProfileSummary(false))
    return "the object records a profile of its calls";
  if (auto *F = used(O.M, {"llvm.experimental.stackmap", "llvm.experimental.patchpoint",
                           "llvm.experimental.gc."}))
    return "the module calls `" + F->getName().str() + "`";
  if (reachesOut(O.M.getModuleInlineAsm(), true))
    return "the module has assembly outside functions";
  for (const Function &F : O.M) {
    if (F.hasGC() || F.hasFnAttribute("split-stack"))
      return "`" + F.getName().str() + "` has a collector or a split stack";
    for (const BasicBlock &Block : F)
      for (const Instruction &I : Block)
        if (auto *Call = dyn_cast<CallBase>(&I); Call && Call->isInlineAsm())
          if (reachesOut(cast<InlineAsm>(Call->getCalledOperand())->getAsmString(), false))
            return "the assembly in `" + F.getName().str() + "` has a directive or a named label";
  }
  return "";
}

} // namespace

// The reason why the work must be done on the whole module, or nothing.
std::string obstacleTo(Original &O) {
  if (std::string Reason = toAnyJob(O); !Reason.empty())
    return Reason;
  return O.Kind == Work::CallGraph ? toInlining(O) : O.Kind == Work::Code ? toParts(O) : "";
}

} // namespace passdag::isolate
