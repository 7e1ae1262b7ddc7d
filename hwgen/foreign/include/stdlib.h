#pragma once
// abs, labs, llabs, malloc and free are built in.
#include "stddef.h"
