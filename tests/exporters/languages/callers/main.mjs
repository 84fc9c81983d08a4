import * as model from "./m0/model.mjs";

function show(call) {
  try {
    console.log(String(call()));
  } catch (error) {
    console.log(error.message);
  }
}

const row = { age: 1n, income: undefined, colour: "red", member: true, id: "x" };
show(() => model.predictProba(row)[0]);
show(() => model.predict(row));
show(() => String(model.score([1, null, 0, 1])) === String(model.scoreBatch([1, NaN, 0, 1])));
show(() => model.score([1, 2, 3]));
show(() => model.scoreBatch(new Float64Array(8), new Float64Array(1)));
show(() => model.predict({ age: 1 }));
show(() => model.score(["old", 1, 0, 1]));
