#pragma once
// size_t and ptrdiff_t are built in.
#ifndef NULL
#define NULL 0
#endif
