#pragma once
// abs, labs, llabs, malloc and free are built in.
#include "stddef.h"

// In C this takes an int, where C++ would choose an overload.
#ifdef HWGEN_C
#define abs(x) abs((int)(x))
#endif
