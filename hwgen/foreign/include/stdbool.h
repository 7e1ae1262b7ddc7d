#pragma once
// bool is a keyword here.
