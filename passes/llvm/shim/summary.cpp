// Writes a module with the summary that link-time optimization reads.
#include "shim.h"

#include "llvm/Bitcode/BitcodeWriterPass.h"
#include "llvm/IRPrinter/IRPrintingPasses.h"
#include "llvm/Transforms/IPO/ThinLTOBitcodeWriter.h"

namespace passdag {

enum class SummaryForm : int { Text, Bitcode, HashedBitcode, ThinLto };

// The linker refuses to mix units that are split with those that are not, so each says which it is.
extern "C" void passdag_mark_lto_unit(Session *S, bool IsSplit) {
  if (!S->M->getModuleFlag("EnableSplitLTOUnit") || IsSplit)
    S->M->setModuleFlag(Module::Error, "EnableSplitLTOUnit", uint32_t(IsSplit));
}

// `ThinLink` gets the small form of a ThinLTO module, which is all that the thin link reads.
extern "C" void passdag_write_with_summary(Session *S, SummaryForm Form, Sink Out, Sink ThinLink) {
  S->M->removeDebugIntrinsicDeclarations();
  // ThinLTO's writer rewrites a module that has type metadata.
  auto HasTypes = [](const GlobalObject &G) { return G.hasMetadata(LLVMContext::MD_type); };
  std::unique_ptr<Module> Copy;
  if (Form == SummaryForm::ThinLto && any_of(S->M->global_objects(), HasTypes))
    Copy = exactCopy(*S->M);
  Module &M = Copy ? *Copy : *S->M;

  // The summary's analyses get managers of their own, since later passes act on what is cached.
  PassBuilder Builder(S->Builder->TM);
  LoopAnalysisManager LAM;
  FunctionAnalysisManager FAM;
  CGSCCAnalysisManager CGAM;
  ModuleAnalysisManager MAM;
  Builder.registerModuleAnalyses(MAM);
  Builder.registerCGSCCAnalyses(CGAM);
  Builder.registerFunctionAnalyses(FAM);
  Builder.registerLoopAnalyses(LAM);
  Builder.crossRegisterProxies(LAM, FAM, CGAM, MAM);

  SinkStream Stream(Out), ThinLinkStream(ThinLink);
  if (Form == SummaryForm::Text)
    PrintModulePass(Stream, "", false, true).run(M, MAM);
  else if (Form == SummaryForm::ThinLto)
    ThinLTOBitcodeWriterPass(Stream, &ThinLinkStream, true).run(M, MAM);
  else
    BitcodeWriterPass(Stream, true, true, Form == SummaryForm::HashedBitcode).run(M, MAM);
  forgiveSymbolTableErrors(*S);
}

} // namespace passdag
