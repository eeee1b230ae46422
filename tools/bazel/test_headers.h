// What most tests include, to be precompiled.
#include "common_headers.h"
#include "gmock/gmock.h"
