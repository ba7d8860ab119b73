({run:String} = '' OR run = {run:String})
