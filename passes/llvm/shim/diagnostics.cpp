// Collects what LLVM reports through a context: errors, warnings, remarks and the remarks file.
#include "shim.h"

#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/LLVMRemarkStreamer.h"
#include "llvm/Remarks/HotnessThresholdParser.h"

namespace passdag {

// LLVM's own handler would print, and exit on an error.
void collectDiagnostic(const DiagnosticInfo *Info, void *Context) {
  Session &S = *static_cast<Session *>(Context);
  std::string Message;
  raw_string_ostream Out(Message);
  DiagnosticPrinterRawOStream Printer(Out);
  Info->print(Printer);
  if (Info->getSeverity() == DS_Error) {
    // One error is enough: a pass tends to repeat it for every function.
    if (S.Errors.empty())
      S.Errors = std::move(Message);
    return;
  }
  StringRef Pass = S.RunningPass.empty() ? "" : S.passName(S.RunningPass);
  Diagnostic Collected{Info->getSeverity() == DS_Warning, Pass.str(), "", Message};
  if (auto *Remark = dyn_cast<DiagnosticInfoOptimizationBase>(Info)) {
    Collected.FunctionName = Remark->getFunction().getName();
    if (!Collected.IsWarning)
      Collected.Optimization = Remark->isPassed() ? 1 : Remark->isMissed() ? 2 : 3;
    // The passes of code generation do not report their start, but sign their remarks.
    if (Collected.Pass.empty())
      Collected.Pass = Remark->getPassName();
  }
  S.Diagnostics.push_back(std::move(Collected));
}

// Bitcode has a table of symbols, for which LLVM reads the module's assembly with no features on.
// The bitcode is whole even if that fails, so the error must not fail a later step.
void forgiveSymbolTableErrors(Session &S) {
  if (!S.Errors.empty())
    S.Diagnostics.push_back({true, "", "",
                             "the bitcode's symbol table may lack what the module's assembly "
                             "defines: " + std::exchange(S.Errors, {})});
}

extern "C" void passdag_take_diagnostics(Session *S, void *Context,
                                         void (*Take)(void *, bool, uint8_t, Text, Text, Text)) {
  for (const Diagnostic &Each : std::exchange(S->Diagnostics, {}))
    Take(Context, Each.IsWarning, Each.Optimization, Text::of(Each.Pass), Text::of(Each.FunctionName),
         Text::of(Each.Message));
}

static bool startRemarksFile(Session &S, Sink Error) {
  RemarksFile &File = *S.Own->Remarks;
  LLVMContext &Context = S.Own->Context;
  auto Failure = setupLLVMOptimizationRemarks(Context, File.Stream, File.Filter, File.Format,
                                              Context.getDiagnosticsHotnessRequested(),
                                              File.HotnessThreshold);
  return !Failure || Error.fail("cannot record remarks: " + toString(std::move(Failure)));
}

// With an empty `Format`, this only says whether remarks tell how hot their code is.
extern "C" bool passdag_set_up_remarks(Session *S, Text Format, Text Filter, bool WithHotness,
                                       Text HotnessThreshold, Sink Error) {
  auto Threshold = remarks::parseHotnessThresholdOption(HotnessThreshold.ref());
  if (!Threshold)
    return Error.fail("the threshold of hotness is a count or `auto`: " + toString(Threshold.takeError()));
  S->Own->Context.setDiagnosticsHotnessRequested(WithHotness || Threshold->value_or(1));
  S->Own->Context.setDiagnosticsHotnessThreshold(*Threshold);
  if (!Format.Length || S->Own->Remarks)
    return true;
  RemarksFile &File = S->Own->Remarks.emplace();
  File.Format = Format.ref();
  File.Filter = Filter.ref();
  File.HotnessThreshold = *Threshold;
  return startRemarksFile(*S, Error);
}

// Sends the remarks since the last call as a whole file. Returns false if none are recorded.
extern "C" bool passdag_take_remarks_file(Session *S, Sink Out) {
  if (!S->Own || !S->Own->Remarks)
    return false;
  finalizeLLVMOptimizationRemarks(S->Own->Context);
  Out.Write(Out.Context, Text::of(S->Own->Remarks->Bytes));
  S->Own->Remarks->Bytes.clear();
  // The same settings were accepted before, so nothing more goes to the sink.
  return startRemarksFile(*S, Out);
}

Owned::~Owned() {
  if (Remarks)
    finalizeLLVMOptimizationRemarks(Context);
}

} // namespace passdag
