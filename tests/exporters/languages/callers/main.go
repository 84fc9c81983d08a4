package main

import (
	"encoding/json"
	"fmt"
	model "program/m0"
	"reflect"
)

func show(call func()) {
	defer func() { fmt.Println(recover()) }()
	call()
}

func main() {
	colour := "red"
	row := map[string]any{"age": json.Number("1"), "income": (*int)(nil), "colour": &colour, "member": true, "id": "x"}
	probabilities, _ := model.PredictProba(row)
	row["age"] = uint8(1)
	label, _ := model.Predict(row)
	fmt.Printf("%v\n%v\n", probabilities[0], label)
	results, agree := make(chan bool), true
	for i := 0; i < 4000; i++ {
		go func(numbers, out []float64) {
			model.ScoreBatch(numbers, out)
			results <- reflect.DeepEqual(out, model.Score(numbers))
		}([]float64{float64(i%7 - 3), float64(i % 5), float64(i % 3), float64(i % 2)}, make([]float64, model.OutputCount))
	}
	for i := 0; i < 4000; i++ {
		agree = <-results && agree
	}
	fmt.Println(agree)
	show(func() { model.Score(make([]float64, 3)) })
	show(func() { model.ScoreBatch(make([]float64, 8), make([]float64, 1)) })
	_, err := model.Predict(map[string]any{"age": 1})
	fmt.Println(err)
	row["age"] = "old"
	_, err = model.Predict(row)
	fmt.Println(err)
}
