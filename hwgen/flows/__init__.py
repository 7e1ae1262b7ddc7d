"""The few lines that join the compiler to the engines and to Verilog."""
