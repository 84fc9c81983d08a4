#[path = "m0/model.rs"]
mod model;

fn show(call: fn()) {
    let error = std::panic::catch_unwind(call).unwrap_err();
    println!("{}", error.downcast_ref::<String>().unwrap());
}

fn main() {
    let row = model::Row { age: 1.0, income: f64::NAN, colour: Some("red"), member: Some(true) };
    let threads: Vec<_> = (0..8)
        .map(|i| std::thread::spawn(move || {
            let (numbers, mut out) = ([i % 7 - 3, i % 5, i % 3, i % 2].map(f64::from), [0.0; model::OUTPUT_COUNT]);
            model::score_batch(&numbers, &mut out);
            model::score(&numbers) == out
        }))
        .collect();
    println!("{}\n{}", row.predict_proba()[0], row.predict());
    println!("{}", threads.into_iter().all(|thread| thread.join().unwrap()));
    show(|| drop(model::score(&[0.0; 3])));
    show(|| model::score_batch(&[0.0; 8], &mut [0.0]));
}
