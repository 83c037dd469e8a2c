// Turns the symbols of C++, Rust and D back into the names that their authors wrote.
#include "shim.h"

#include "llvm/Demangle/Demangle.h"

namespace passdag {

// Sends the whole name, and for a C++ function also its name without the return type and the
// parameters, and then without its scope too. Each is on a line. A plain name sends nothing.
extern "C" void passdag_demangle(Text Symbol, Sink Out) {
  std::string Mangled = Symbol.ref().str(), Whole = demangle(Mangled);
  if (Whole == Mangled)
    return;
  SinkStream Stream(Out);
  Stream << Whole << "\n";
  ItaniumPartialDemangler Parts;
  if (Parts.partialDemangle(Mangled.c_str()) || !Parts.isFunction())
    return;
  for (char *Name : {Parts.getFunctionName(nullptr, nullptr), Parts.getFunctionBaseName(nullptr, nullptr)}) {
    if (Name)
      Stream << Name << "\n";
    std::free(Name);
  }
}

} // namespace passdag
