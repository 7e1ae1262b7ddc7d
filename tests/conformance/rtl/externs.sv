// The parameters have no types, so each takes that of the value it is given.
module Parameters #(
    parameter minus_one = 0,
    parameter above_int = 0,
    parameter below_int = 0,
    parameter text = ""
) (
    output [3:0] y
);
  assign y = {
    minus_one == -64'sd1,
    above_int == 64'sd2684354559,
    below_int == -64'sd5000000000,
    text == "a \"quoted\" \\ word"
  };
endmodule

module Invert #(
    parameter width = 1
) (
    input  [width-1:0] x,
    output [width-1:0] y
);
  assign y = ~x;
endmodule
